name: old
network: {cidr: 10.207.0.0/24}
ttl: 1h
defaults:
  image: $LAB_HTTP/blank.qcow2
  memory: 32MiB
  wait: started
groups:
  web:
    count: 2
    packages: [nginx]
    run: [echo hello]
    authorized_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f someone]
  db:
    disks: {data: 1GiB}
    guest: ignition
