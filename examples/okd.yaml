# OKD with three masters, two workers, and a utility host that runs HAProxy and dnsmasq under podman.
# You need a Fedora CoreOS QEMU image, and the Ignition files from `openshift-install create ignition-configs`.
# Once bootstrapping is complete, set `machines: {}` in the bootstrap group and run `drover up` again.
name: okd
network:
  # To join a LAN that has no DHCP server, add `bridge: br0`, and set gateway and dns to the LAN's.
  cidr: 10.20.0.0/24
  domain: okd.lab.internal  # the cluster name and base domain from install-config.yaml

defaults:
  image: images/fedora-coreos.qcow2.xz
  guest: ignition
  cpus: 4
  memory: 16GiB
  disk: 100GiB

groups:
  utility:
    cpus: 1
    memory: 4GiB
    disk: 20GiB
    user: admin
    address: 10.20.0.2
    addressing: static
    roles:
      dnsmasq:  # the groups under dhcp start after this machine is ready
        dhcp: [bootstrap, master, worker]
        records: {api: utility, api-int: utility, "*.apps": utility}
      haproxy:
        # To pull from a private registry, set image, and add registry: {user: NAME, password: {env: VARIABLE}}
        listeners:
          openshift-api-server: {port: 6443, backends: [bootstrap, master], balance: source}
          machine-config-server: {port: 22623, backends: [bootstrap, master], balance: source}
          ingress-http: {port: 80, backends: [worker], fallback: [master], balance: source}
          ingress-https: {port: 443, backends: [worker], fallback: [master], balance: source}
  bootstrap:
    ignition: bootstrap.ign
    machines:
      bootstrap0: {mac: "52:54:00:0d:00:09", address: 10.20.0.9}
  master:
    ignition: master.ign
    machines:
      master0: {mac: "52:54:00:0d:00:10", address: 10.20.0.10}
      master1: {mac: "52:54:00:0d:00:11", address: 10.20.0.11}
      master2: {mac: "52:54:00:0d:00:12", address: 10.20.0.12}
  worker:
    ignition: worker.ign
    cpus: 2
    memory: 8GiB
    disks: {data: 100GiB}
    machines:
      worker0: {mac: "52:54:00:0d:00:20", address: 10.20.0.20}
      worker1: {mac: "52:54:00:0d:00:21", address: 10.20.0.21}
