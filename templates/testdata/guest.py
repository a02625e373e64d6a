"""Gives user-data to cloud-init's own handlers, in a temporary folder, and compares the results."""
import json
import logging
import os
import pathlib
import sys
import tempfile
import types
from unittest import mock

from cloudinit import helpers, stages, user_data, util
from cloudinit.distros import ug_util

DROVER_KEYS = {"hostname", "fqdn", "prefer_fqdn_over_hostname", "manage_etc_hosts", "no_ssh_fingerprints"}


class Warnings(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.said = []

    def emit(self, record):
        self.said.append(record.getMessage())


def consume(path):
    """Returns the merged config, the scripts that cloud-init stored, and its warnings. No script is run."""
    warnings = Warnings()
    with tempfile.TemporaryDirectory() as folder, mock.patch("cloudinit.subp.subp"), \
            mock.patch.object(sys, "path", list(sys.path)), mock.patch.object(logging.getLogger(), "handlers", [warnings]):
        source = types.SimpleNamespace(get_instance_id=lambda: "i")
        paths = helpers.Paths({"cloud_dir": folder, "run_dir": folder + "/run"}, source)
        os.makedirs(paths.get_ipath("handlers"))
        os.symlink(paths.get_ipath(), paths.get_ipath_cur())
        util.write_file(paths.get_runpath("instance_data_sensitive"), json.dumps({"v1": {"local_hostname": "rendered"}}))
        init = types.SimpleNamespace(paths=paths, datasource=source, ds=source, _get_ipath=paths.get_ipath)
        init.cloudify = lambda: init
        message = user_data.UserDataProcessor(paths).process(pathlib.Path(path).read_bytes())
        stages.Init._do_handlers(init, message, stages.Init._default_handlers(init), "once-per-instance")
        for name in [name for name in sys.modules if name.startswith("part-handler-")]:
            del sys.modules[name]
        scripts = {
            str(file.relative_to(folder)).removeprefix("instances/i/"): file.read_bytes().decode(errors="replace")
            for place in ("instances/i/scripts", "instances/i/boothooks", "scripts")
            for file in pathlib.Path(folder, place).rglob("*") if file.is_file()
        }
        return {"config": util.read_conf(paths.get_ipath("cloud_config")), "scripts": scripts, "warnings": warnings.said}


def typed(value):
    """Returns a value in which 1, 1.0 and True differ."""
    if isinstance(value, dict):
        return {repr(key): typed(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [typed(item) for item in value]
    return sorted(map(repr, value)) if isinstance(value, set) else repr(value)


def users_of(config):
    image = types.SimpleNamespace(get_default_user=lambda: {"name": "debian", "lock_passwd": True})
    return ug_util.normalize_users_groups({"users": ["default"], **config}, image)[0]


def names_of(config):
    cloud = mock.Mock()
    cloud.get_hostname.return_value.hostname = "from-meta-data"
    return util.get_hostname_fqdn(config, cloud)[:2]


def in_running_order(result):
    scripts = dict(result["scripts"])
    if "runcmd" in result["config"]:
        scripts["scripts/runcmd"] = "runcmd"
    return [(os.path.dirname(name), scripts[name]) for name in sorted(scripts)]


def differences(alone_path, seed_path, login="drover"):
    """Names everything that the seed means differently from the user's file alone. Drover's own additions do not count."""
    alone, seed = consume(alone_path), consume(seed_path)
    theirs, ours = alone["config"], seed["config"]
    found = [key for key in ours if key not in theirs and key not in DROVER_KEYS | {"users", "write_files", "ssh", "ssh_keys"}]
    for key, value in theirs.items():
        got = ours.get(key, "absent")
        if key == "users" or value is None and key in DROVER_KEYS | {"write_files", "runcmd", "ssh", "ssh_keys"}:
            continue
        if key in ("write_files", "runcmd") and isinstance(got, list) and isinstance(value, list):
            got = got[len(got) - len(value):]
        if key in ("ssh", "ssh_keys") and isinstance(value, dict):
            got = {name: got.get(name) for name in value}
        if typed(got) != typed(value):
            found.append(key)
    if (theirs.get("hostname") or theirs.get("fqdn")) and names_of(theirs) != names_of(ours):
        found.append("the host's names")
    wanted, users = users_of(theirs), users_of(ours)
    own = users.pop(login, {})
    if not own.get("ssh_authorized_keys") or "ed25519_private" not in ours["ssh_keys"]:
        found.append("Drover's login")
    if own.get("groups") == login:  # Drover gives its user a group of the same name.
        own["groups"] = ""
    for key, value in wanted.pop(login, {}).items():
        if typed(value) != typed(own.get(key)) and not (key == "ssh_authorized_keys" and own[key][-len(value):] == value):
            found.append("users.%s.%s" % (login, key))
    if typed(wanted) != typed(users):
        found.append("users")
    if in_running_order(alone) != in_running_order(seed):
        found.append("scripts")
    return found + seed["warnings"][len(alone["warnings"]):]
