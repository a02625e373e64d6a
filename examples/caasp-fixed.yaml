# Machines for SUSE CaaS Platform at fixed addresses, behind a load balancer.
# You need a SLES 15 SP1 JeOS image with cloud-init. Export your registration codes as CAASP_CODE and HA_CODE.
name: caasp-fixed
network:
  cidr: 10.17.0.0/22
  domain: caasp.local
  mtu: 1400

x-node: &node
  cpus: 2
  packages: [kernel-default, -kernel-default-base]
  reboot: true  # reboot once, to use the new kernel

defaults:
  image: images/sles.qcow2
  user: sles
  # password: {env: NODE_PASSWORD}  # for logging in on the console
  # ssh_password: true              # also accept that password for SSH
  memory: 2GiB
  disk: 24GiB
  timeout: 30m
  cloud_init:
    - {locale: en_US.UTF-8, timezone: Etc/UTC}
  roles:
    suse:
      registration_code: {env: CAASP_CODE}
    chrony:
      pools: [{host: 2.suse.pool.ntp.org, options: [iburst]}]

groups:
  lb:
    address_offset: 256  # 10.17.1.0
    run:
      - if systemctl cat firewalld >/dev/null 2>&1; then systemctl disable --now --no-block firewalld; fi
    roles:
      suse:
        ha_registration_code: {env: HA_CODE}  # HAProxy is part of the HA extension
      haproxy:
        listeners:
          apiserver: {port: 6443, backends: [master], check: {https: /healthz}}
          dex: {port: 32000, backends: [master], check: {https: /healthz}}
          gangway: {port: 32001, backends: [master], check: {https: /}}
        stats: {port: 9000}
  master:
    <<: *node
    count: 1
    address_offset: 250  # starts at 10.17.0.250. Six masters fit: a seventh would get the load balancer's address
  worker:
    <<: *node
    count: 2
    address_offset: 768  # starts at 10.17.3.0
