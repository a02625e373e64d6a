# Bare machines for "Kubernetes the hard way", and an Ansible inventory for the playbooks that install it.
name: kubernetes
# libvirt: {uri: "qemu+ssh://USER@HOST/system"}  # to use libvirt on another host

defaults:
  image: debian-12
  cpus: 2
  memory: 2GiB
  disk: 20GiB

groups:
  controller:
    count: 3  # etcd needs three members to survive the loss of one
  worker:
    count: 2

inventory:
  path: stack_address.ini
