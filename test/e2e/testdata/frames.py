"""Sends and counts Ethernet frames, and measures TCP, for the tests of the tunnel."""

import select
import socket
import sys
import time

EVERY_PROTOCOL = 3
BROADCAST = b"\xff" * 6


def open_link(interface):
    link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(EVERY_PROTOCOL))
    link.bind((interface, 0))
    return link


def capture(interface, text):
    """Prints the bytes seen, and the number of frames that had the text, once the file descriptor 0 is closed."""
    link, size, found = open_link(interface), 0, 0
    link.setsockopt(socket.SOL_SOCKET, 33, 64 << 20)  # SO_RCVBUFFORCE
    print("listening", file=sys.stderr, flush=True)
    while link in select.select([link, 0], [], [])[0]:
        frame = link.recv(1 << 17)
        size, found = size + len(frame), found + (text.encode() in frame)
    print(size, found)


def broadcast(interface, text, count):
    link = open_link(interface)
    for _ in range(int(count)):
        link.send(BROADCAST + link.getsockname()[4] + b"\x88\xb5" + text.encode().ljust(46))
        time.sleep(0.02)


def arp(interface, own, wanted):
    """Prints the number of answers to one request."""
    link, answers, end = open_link(interface), 0, time.monotonic() + 3
    mac = link.getsockname()[4]
    link.send(BROADCAST + mac + bytes.fromhex("0806 0001 0800 06 04 0001") + mac + socket.inet_aton(own) + bytes(6) + socket.inet_aton(wanted))
    while select.select([link], [], [], max(end - time.monotonic(), 0))[0]:
        frame = link.recv(1 << 17)
        answers += frame[12:14] == b"\x08\x06" and frame[21] == 2 and frame[28:32] == socket.inet_aton(wanted)
    print(answers)


def sink():
    """Prints the Mbit/s of one connection."""
    with socket.create_server(("", 5001)) as server:
        print("listening", file=sys.stderr, flush=True)
        conn, size, began = server.accept()[0], 0, time.monotonic()
        while data := conn.recv(1 << 20):
            size += len(data)
        print(round(size * 8 / 1e6 / (time.monotonic() - began)))


def source(address):
    with socket.create_connection((address, 5001), timeout=60) as conn:
        end = time.monotonic() + 5
        while time.monotonic() < end:
            conn.sendall(bytes(1 << 16))


globals()[sys.argv[1]](*sys.argv[2:])
