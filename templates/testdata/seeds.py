"""Reads seeds with cloud-init's own code. One process serves them all, since it is slow to start.

  schema FILE...  runs `cloud-init schema` on each file
  read FILE...    takes user-data apart and merges it, as a guest does
  compare FILE SEED...  lists what each seed means differently from the file before it
  network FILE... parses a network-config

It prints a JSON list, with an entry for each file.
"""
import contextlib
import io
import json
import sys

from cloudinit import util
from cloudinit.cmd import main
from cloudinit.net import network_state

sys.dont_write_bytecode = True
import guest


def schema(path):
    said = io.StringIO()
    sys.argv = ["cloud-init", "schema", "--config-file", path]
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        try:
            status = main.main()
        except SystemExit as end:
            status = end.code
    return {"valid": not status, "said": said.getvalue()}


def network(path):
    with open(path, "rb") as file:
        config = util.load_yaml(file.read())
    network_state.parse_net_config_data(config, skip_broken=False)
    return config


verb, *files = sys.argv[1:]
if verb == "compare":
    answers = [guest.differences(*pair) for pair in zip(files[::2], files[1::2])]
else:
    answers = [{"schema": schema, "read": guest.consume, "network": network}[verb](file) for file in files]
json.dump(answers, sys.stdout)
