#!/usr/bin/env python3
"""Joins this host's part of a Drover stack's networks to the other hosts.

    drover-gateway apply CONFIG           makes the devices match CONFIG. Traffic goes on through those that match already.
    drover-gateway check CONFIG HOST...   pings the gateways of those hosts, and prints how far the packets got.

Every device is in the network namespace "tunnel", where the image's own network manager cannot touch it:

    port -- bridge -- VXLAN --+
    port -- bridge -- VXLAN --+-- WireGuard -- uplink -- a UDP port of the hypervisor

A network has one VXLAN device for all other hosts. A bridge never sends a frame back where it came from, so no frame can loop.
A stock cloud image has neither `wg` nor `nft`, so this needs only iproute2.
"""

import base64
import ctypes
import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time

NAMESPACE = "tunnel"
WIREGUARD = "wg"
# WireGuard never splits a packet here. If one is too large for the wire, the hypervisor sends it in fragments.
WIREGUARD_MTU, UPLINK_MTU = 9100, 9200
VXLAN_OVERHEAD = 50
EVERY_MAC = "00:00:00:00:00:00"


def run(*command, lines=None):
    done = subprocess.run(command, input="\n".join(lines or []) + "\n", capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)}: {done.stderr.strip()}")
    return done.stdout


def batch(program, lines):
    if lines:
        run(program, "-batch", "-", lines=lines)


def enter_namespace():
    """Moves this thread into the namespace."""
    with open("/run/netns/" + NAMESPACE, "rb") as handle:
        if ctypes.CDLL(None, use_errno=True).setns(handle.fileno(), 0):
            raise OSError(ctypes.get_errno(), "cannot enter the network namespace")


def attribute(kind, value):
    """Encodes a netlink attribute. A list of attributes is nested."""
    if isinstance(value, list):
        kind, value = kind | 0x8000, b"".join(value)
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def attributes(data, kind=None):
    """Returns the values of the netlink attributes of one kind, or of all."""
    values = []
    while data:
        length, found = struct.unpack_from("HH", data)
        if kind in (None, found & 0x3FFF):
            values.append(data[4:length])
        data = data[(length + 3) & ~3:]
    return values


def netlink(family, command, request, dump=False):
    """Sends a generic netlink request, and returns the attributes of its answers."""
    error, done, request_flag, ack_flag, dump_flag = 2, 3, 1, 4, 0x300
    body, answers = struct.pack("BBH", command, 1, 0) + b"".join(request), b""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 16) as link:
        link.send(struct.pack("IHHII", 16 + len(body), family, request_flag | (dump_flag if dump else ack_flag), 1, 0) + body)
        while True:
            data = link.recv(1 << 16)
            while data:
                length, kind = struct.unpack_from("IH", data)
                if kind in (error, done):
                    code = -struct.unpack_from("i", data, 16)[0]
                    if code:
                        raise OSError(code, "WireGuard: " + os.strerror(code))
                    return answers
                answers, data = answers + data[20:length], data[(length + 3) & ~3:]


def set_wireguard(config):
    """Sets the key and the peers. A peer that stays keeps its session. The numbers are those of linux/wireguard.h."""
    controller, get_family, family_id, family_name = 16, 3, 1, 2
    get_device, set_device = 0, 1
    device_name, private_key, listen_port, peers = 2, 3, 6, 8
    public_key, flags, endpoint, keepalive, allowed_ips = 1, 3, 4, 5, 9
    remove_peer, replace_allowed_ips = 1, 2
    ip_family, ip_address, ip_prefix = 1, 2, 3

    answer = netlink(controller, get_family, [attribute(family_name, b"wireguard\0")])
    family = struct.unpack("H", attributes(answer, family_id)[0])[0]
    name = attribute(device_name, WIREGUARD.encode() + b"\0")
    present = b"".join(attributes(netlink(family, get_device, [name], dump=True), peers))
    wanted = {base64.b64decode(peer["publicKey"]): peer for peer in config["peers"]}
    gone = {attributes(peer, public_key)[0] for peer in attributes(present)} - set(wanted)

    changes = [[attribute(public_key, key), attribute(flags, struct.pack("I", remove_peer))] for key in gone]
    inet = struct.pack("H", socket.AF_INET)
    for key, peer in wanted.items():
        inside = [attribute(ip_family, inet), attribute(ip_address, socket.inet_aton(peer["inside"])), attribute(ip_prefix, bytes([32]))]
        changes.append([
            attribute(public_key, key),
            attribute(flags, struct.pack("I", replace_allowed_ips)),
            attribute(endpoint, inet + struct.pack("!H", config["port"]) + socket.inet_aton(peer["outside"]) + bytes(8)),
            attribute(keepalive, struct.pack("H", 20)),
            attribute(allowed_ips, [attribute(0, inside)]),
        ])
    netlink(family, set_device, [
        name,
        attribute(private_key, base64.b64decode(config["privateKey"])),
        attribute(listen_port, struct.pack("H", config["port"])),
        attribute(peers, [attribute(0, change) for change in changes]),
    ])


def nic_name(mac):
    return "n" + mac.replace(":", "")


def take_nics(macs):
    """Moves the interfaces with those MACs into the namespace."""
    lines = [] if os.path.exists("/run/netns/" + NAMESPACE) else ["netns add " + NAMESPACE]
    for link in json.loads(run("ip", "-json", "link")):
        if link.get("address") in macs:
            lines.append(f"link set dev {link['ifname']} netns {NAMESPACE} name {nic_name(link['address'])}")
    batch("ip", lines)


def close_namespace():
    """Guests must not be able to talk to this namespace, or through it to the hypervisor. A bridge has no address, so rp_filter drops their packets."""
    settings = {"ipv4/ip_forward": "0", "ipv4/conf/all/rp_filter": "1", "ipv6/conf/all/disable_ipv6": "1", "ipv6/conf/default/disable_ipv6": "1"}
    for name, value in settings.items():
        if os.path.exists("/proc/sys/net/" + name):
            with open("/proc/sys/net/" + name, "w", encoding="ascii") as setting:
                setting.write(value)


def router_filters(vxlan, network):
    """Every host has the network's router, with the same MAC and address. No frame from it or for it may leave its host."""
    if not network.get("routerMAC"):
        return []
    matches = [
        f"all flower src_mac {network['routerMAC']}",
        f"all flower dst_mac {network['routerMAC']}",
        f"arp flower arp_tip {network['router']}",
    ]
    return [f"qdisc replace dev {vxlan} clsact"] + [
        f"filter replace dev {vxlan} egress pref {i + 1} handle 1 protocol {match} action drop" for i, match in enumerate(matches)
    ]


def set_destinations(vxlans, peers):
    """A frame for an unknown MAC goes to every peer. The VXLAN device learns where the other MACs are."""
    lines = [f"fdb append {EVERY_MAC} dev {vxlan} dst {peer}" for vxlan in vxlans for peer in peers]
    for entry in json.loads(run("bridge", "-json", "fdb", "show")):
        if "dst" in entry and entry["dst"] not in peers:
            lines.append(f"fdb delete {entry['mac']} dev {entry['ifname']} dst {entry['dst']}")
    batch("bridge", lines)


def apply(config):
    uplink = config["uplink"]
    macs = [uplink["mac"]] + [network["mac"] for network in config["networks"]]
    take_nics(macs)
    enter_namespace()
    close_namespace()
    links = {link["ifname"]: link.get("linkinfo", {}).get("info_kind") for link in json.loads(run("ip", "-json", "-details", "link"))}
    if nic_name(uplink["mac"]) not in links:
        sys.exit(f"the gateway has no interface {uplink['mac']}")

    kinds, filters, joins = {WIREGUARD: "wireguard"}, [], []
    for network in config["networks"]:
        port, bridge, vxlan = nic_name(network["mac"]), f"br{network['id']}", f"vx{network['id']}"
        kinds[bridge], kinds[vxlan] = "bridge mcast_snooping 0", f"vxlan id {network['id']} dstport 4789"
        filters += router_filters(vxlan, network)
        joins += [f"link set dev {name} mtu {network['mtu']} master {bridge} up" for name in (vxlan, port) if name == vxlan or name in links]
        joins.append(f"link set dev {bridge} arp off up")
    batch("ip", [
        *(f"link delete dev {name}" for name, kind in links.items() if kind in ("bridge", "vxlan") and name not in kinds),
        *(f"link add name {name} type {kind}" for name, kind in kinds.items() if name not in links),
        f"link set dev {nic_name(uplink['mac'])} mtu {UPLINK_MTU} up",
        f"address replace {uplink['address']} dev {nic_name(uplink['mac'])}",
        f"route replace default via {uplink['router']}",
        f"link set dev {WIREGUARD} mtu {WIREGUARD_MTU} up",
        f"address replace {config['inside']} dev {WIREGUARD}",
    ])
    set_wireguard(config)
    batch("tc", filters)  # This comes before the joins, so that no frame of a router slips through.
    set_destinations([name for name in kinds if name.startswith("vx")], [peer["inside"] for peer in config["peers"]])
    batch("ip", joins)
    for mac in macs:
        if nic_name(mac) not in links:
            sys.exit(f"the gateway has no interface {mac}")


def ping(address, size):
    """Reports whether an IP packet of that size is answered. This guest does not split it."""
    ip_mtu_discover, ip_pmtudisc_do = 10, 2
    payload = os.urandom(size - 28)
    total = 0x0800 + sum(int.from_bytes(payload[i:i + 2].ljust(2, b"\0"), "big") for i in range(0, len(payload), 2))
    request = struct.pack("!BBHI", 8, 0, -total % 0xFFFF, 0) + payload
    with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP) as icmp:
        icmp.setsockopt(socket.IPPROTO_IP, ip_mtu_discover, ip_pmtudisc_do)
        for _ in range(4):
            end = time.monotonic() + 1
            try:
                icmp.connect((address, 0))
                icmp.send(request)
                while True:
                    icmp.settimeout(max(end - time.monotonic(), 0.001))
                    reply = icmp.recv(1 << 16)
                    if reply[20] == 0 and reply[28:] == payload:
                        return True
            except OSError:
                time.sleep(max(end - time.monotonic(), 0))
    return False


def check_peer(config, peer):
    """Returns a Path of package gateway. It leaves its thread in the namespace."""
    bridged = "guest" not in peer or ping(peer["guest"], config["networks"][0]["mtu"])
    enter_namespace()
    if ping(peer["inside"], max(network["mtu"] for network in config["networks"]) + VXLAN_OVERHEAD):
        return "open" if bridged else "not-bridged"
    return "only-small" if ping(peer["inside"], 64) else "closed"


def check(config, hosts):
    paths = {}
    threads = [
        threading.Thread(target=lambda peer=peer: paths.update({peer["host"]: check_peer(config, peer)}))
        for peer in config["peers"] if peer["host"] in hosts
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(json.dumps(paths))


def main(action, path, *hosts):
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    with open(path, encoding="utf-8") as file:
        config = json.load(file)
    if action == "check":
        return check(config, hosts)
    with open("/run/drover-gateway.lock", "w", encoding="ascii") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return apply(config)


if __name__ == "__main__":
    main(*sys.argv[1:])
