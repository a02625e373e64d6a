name: span
libvirt:
  hosts: {kvm1: "qemu+ssh://kvm1/system", kvm2: "qemu+ssh://kvm2/system", kvm3: {uri: "qemu+ssh://kvm3/system", address: 192.0.2.3}}
  gateway: {image: $LAB_IMAGES/cloud.qcow2}
network: {cidr: 10.77.0.0/24}
networks: {plain: {}}
defaults: {image: $LAB_IMAGES/cloud.qcow2, memory: 512MiB, cpus: 1, timeout: 30m}
groups:
  lb:
    host: kvm1
    addressing: static
    roles:
      haproxy:
        listeners:
          web: {port: 80, backend_port: 8080, backends: [web]}
  web:
    run:
      - echo "$DROVER_HOSTNAME" >/srv/index.html
      - yes PLAINTEXT-MARKER | head -c 1000000 >/srv/large
      - systemd-run python3 -m http.server --directory /srv 8080
    probes:
      page: {port: 8080, http: /}
