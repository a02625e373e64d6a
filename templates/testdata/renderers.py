"""Passes the network-config on stdin through each of cloud-init's renderers, as a guest would.

The arguments are the guest's interfaces, as NAME=MAC. It prints JSON: the renames that cloud-init would make,
its warnings, and the text of the files that each renderer writes.
"""
import json
import logging
import sys
import tempfile
from unittest import mock

from cloudinit import distros, net, util
from cloudinit.net import eni, netplan, network_manager, network_state, networkd, sysconfig

source = sys.stdin.read()
names = dict(reversed(argument.split("=")) for argument in sys.argv[1:])
warnings = []
handler = logging.Handler(logging.WARNING)
handler.emit = lambda record: warnings.append(record.getMessage())
logging.getLogger().addHandler(handler)


def render(module, distro):
    name = module.__name__.rpartition(".")[2]
    renderer = module.Renderer({**distros.fetch(distro).renderer_configs.get(name, {}), "postcmds": False})
    state = network_state.parse_net_config_data(util.load_yaml(source), renderer=renderer)
    # Nothing is written, because a renderer may ignore the target and use this host's /etc.
    with tempfile.TemporaryDirectory() as target, mock.patch.object(util, "ensure_dir"), mock.patch.object(util, "write_file") as write:
        renderer.render_network_state(state, target=target)
    return "\n".join(call.kwargs.get("content") or call.args[1] for call in write.call_args_list)


# The renderers must not look at this host's interfaces, run its programs, or need its users.
with mock.patch.object(network_state, "get_interfaces_by_mac", lambda: names), \
        mock.patch.object(network_state, "find_interface_name_from_mac", names.get), \
        mock.patch.object(netplan, "netplan_api_write_yaml_file", return_value=False, create=True), \
        mock.patch.object(netplan.Renderer, "features", []), \
        mock.patch.object(util, "chownbyname"):
    files = {
        "eni": render(eni, "debian"),
        "netplan": render(netplan, "debian"),
        "networkd": render(networkd, "photon"),
        "network-manager": render(network_manager, "rhel"),
        "sysconfig": render(sysconfig, "rhel"),
    }
json.dump({"renames": net.extract_physdevs(util.load_yaml(source)), "warnings": warnings, "files": files}, sys.stdout)
