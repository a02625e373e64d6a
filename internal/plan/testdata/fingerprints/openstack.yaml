# Every key that only a stack on OpenStack has, as of format 2. Never change this file.
name: cloud
openstack: {cloud: lab, region: one}
network: {existing: theirs}
ssh: {from: [192.0.2.0/24]}
groups:
  plain: {image: debian-12}
  own:
    image: debian-12
    disks: {data: 1500MiB}
    openstack: {server_group: anti_affinity, floating_ip: public, boot_volume: 10GiB, volume_type: fast, availability_zone: a, config_drive: false}
  borrowed:
    openstack: {flavor: small, keypair: mine, server_group: theirs, security_groups: [a], floating_ip: 192.0.2.7, boot_volume: root}
  port: {image: {existing: debian}, disk: 5GiB, openstack: {port: theirs}}
