name: old
network: {cidr: 10.207.0.0/24}
ttl: 1h
heal: {every: 1h, after: 2h}
defaults:
  image: $LAB_HTTP/blank.qcow2
  memory: 32MiB
  wait: started
groups:
  web:
    count: 2
    packages: [nginx]
    run: [echo hello]
    env: {TOKEN: {generate: token}}
    authorized_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f someone]
  db:
    disks: {data: 1GiB}
    guest: ignition
    vars: {tier: data}
