# A storage lab: three nodes with blank disks and a private network for replication, and a client.
name: storage
networks:
  replication: {mode: isolated, cidr: 10.30.0.0/24, mtu: 9000}

defaults:
  image: debian-12
  cpus: 2
  memory: 2GiB

groups:
  node:
    count: 3
    packages: [lvm2]
    disks:  # in the guest, each disk is /dev/disk/by-id/virtio-NAME
      data0: 20GiB
      data1: 20GiB
      journal: 5GiB
    nics:
      - {network: replication, address_offset: 11}  # 10.30.0.11, .12 and .13
    probes:
      disks: {command: test -b /dev/disk/by-id/virtio-journal}
    vars:
      devices: [/dev/disk/by-id/virtio-data0, /dev/disk/by-id/virtio-data1]
  client:
    memory: 1GiB

inventory:
  vars: {replication_network: 10.30.0.0/24}
