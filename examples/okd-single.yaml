# OKD on a single node, with a utility host for load balancing, DNS and DHCP.
# You need a Fedora CoreOS QEMU image, and the Ignition files from `openshift-install create ignition-configs`.
# Once bootstrapping is complete, set the bootstrap group's count to 0 and run `drover up` again.
name: okd-single
network:
  cidr: 10.20.1.0/24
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
    address_offset: 2
    addressing: static
    roles:
      dnsmasq:  # the groups under dhcp start after this machine is ready
        dhcp: [bootstrap, master]
        records: {api: utility, api-int: utility, "*.apps": utility}
      haproxy:
        listeners:
          openshift-api-server: {port: 6443, backends: [bootstrap, master], balance: source}
          machine-config-server: {port: 22623, backends: [bootstrap, master], balance: source}
          ingress-http: {port: 80, backends: [master], balance: source}
          ingress-https: {port: 443, backends: [master], balance: source}
  bootstrap:
    count: 1
    ignition: bootstrap.ign
  master:
    count: 1
    cpus: 8
    memory: 32GiB
    ignition: master.ign
