# Machines for SUSE CaaS Platform behind a load balancer, ready for `skuba cluster init`.
# You need a SLES 15 SP1 JeOS image with cloud-init. Export your registration codes as CAASP_CODE and HA_CODE.
name: caasp
network:
  cidr: 10.17.0.0/22
  domain: caasp.local
  mtu: 1400

defaults:
  image: images/sles.qcow2
  user: sles
  cpus: 2
  memory: 4GiB
  disk: 24GiB
  packages: [kernel-default, -kernel-default-base]
  reboot: true  # reboot once, to use the new kernel
  timeout: 30m
  cloud_init:
    - {locale: en_US.UTF-8, timezone: Etc/UTC}
  roles:
    suse:
      # To use an RMT server, remove both codes and add rmt: {server: HOST, sha256: SUM_OF_ITS_RMT_CRT}
      registration_code: {env: CAASP_CODE}
    chrony:
      pools: [{host: 2.suse.pool.ntp.org, options: [iburst]}]

groups:
  lb:  # for no load balancer, add count: 0
    cpus: 1
    roles:
      suse:
        ha_registration_code: {env: HA_CODE}  # HAProxy is part of the HA extension
      haproxy:
        listeners:
          apiserver: {port: 6443, backends: [master], check: {https: /healthz}}
          dex: {port: 32000, backends: [master], check: {https: /healthz}}
          gangway: {port: 32001, backends: [master], check: {https: /}}
        stats: {port: 9000}  # listens only on the guest's loopback, unless you add a user and a password
  master:
    count: 1
  worker:
    count: 2
