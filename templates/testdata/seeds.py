"""Reads seeds with cloud-init's own code. One process serves them all, since it is slow to start.

  schema FILE...  runs `cloud-init schema` on each file
  read FILE...    takes user-data apart and merges it, as a guest does
  network FILE... parses a network-config

It prints a JSON list, with an entry for each file.
"""
import contextlib
import io
import json
import sys
import tempfile

from cloudinit import handlers, helpers, user_data, util
from cloudinit.cmd import main
from cloudinit.handlers import cloud_config, jinja_template
from cloudinit.net import network_state


def schema(path):
    said = io.StringIO()
    sys.argv = ["cloud-init", "schema", "--config-file", path]
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        try:
            status = main.main()
        except SystemExit as end:
            status = end.code
    return {"valid": not status, "said": said.getvalue()}


def read(path):
    with tempfile.TemporaryDirectory() as folder, open(path, "rb") as file:
        paths = helpers.Paths({"cloud_dir": folder, "run_dir": folder})
        merger, others = cloud_config.CloudConfigPartHandler(paths), []

        def take(_, name, body, headers):
            kind = headers["Content-Type"]
            if kind == "text/jinja2":
                body = jinja_template.render_jinja_payload(body, name, {"v1": {"local_hostname": "rendered"}})
                kind = handlers.type_from_starts_with(body)
            if kind == "text/cloud-config":
                merger.handle_part(None, kind, name, body, None, headers)
            else:
                others.append({"name": name, "type": kind, "body": body})

        handlers.walk(user_data.UserDataProcessor(paths).process(file.read()), take, None)
        return {"config": merger.cloud_buf, "others": others}


def network(path):
    with open(path, "rb") as file:
        config = util.load_yaml(file.read())
    network_state.parse_net_config_data(config, skip_broken=False)
    return config


verb, *files = sys.argv[1:]
json.dump([{"schema": schema, "read": read, "network": network}[verb](file) for file in files], sys.stdout)
