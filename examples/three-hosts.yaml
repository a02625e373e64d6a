# A web cluster on three hypervisors, joined by an encrypted private network. Put your own hosts in place of these.
# Each needs only libvirt, and an SSH login that is in the libvirt group.
name: cluster

libvirt:
  hosts:
    kvm1: {uri: qemu+ssh://kvm1.example.com/system}
    kvm2: {uri: qemu+ssh://kvm2.example.com/system}
    kvm3: {uri: qemu+ssh://kvm3.example.com/system}  # add `address:` if the other hosts know it by another name

defaults:
  image: debian-13

groups:
  web:
    count: 3  # spread over the hosts; `drover drain kvm2` moves one while it runs
    packages: [nginx]
    run:
      - hostname >/var/www/html/index.html
    probes:
      home: {port: 80, http: /}
  balancer:
    host: kvm1
    roles:
      haproxy:
        listeners:
          web: {port: 80, backends: [web], check: {http: /}}
