# Imported from a Terraform state. The machines' user-data and Ignition configs are not carried over:
# give cloud_init or ignition before you add a machine or replace one.
name: old
network:
  cidr: 10.95.0.0/24
  domain: old.test
  reserved: [10.95.0.2]
networks:
  lan: {existing: lan}
defaults:
  cpus: 1
  memory: 64MiB
groups:
  master:
    count: 2
    image: base.qcow2
    user: ops
    disk: 2GiB
    address_offset: 250
  nodes:
    guest: ignition
    wait: started
    machines:
      a:
        image: {existing: common}
        disk: 1908MiB
        disks: {vdb: 954MiB}
        mac: 52:54:00:00:00:b1
        nics: [{network: lan, mac: '52:54:00:00:00:b0'}]
      bare: {image: none}
