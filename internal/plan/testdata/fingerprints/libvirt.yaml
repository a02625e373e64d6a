# Every key and role of a stack on libvirt, as of format 2. Never change this file.
name: all
libvirt: {uri: "qemu:///system", pool: fast}
network: {cidr: 10.9.0.0/24, domain: lab.test, mtu: 1400}
networks: {back: {cidr: 10.8.0.0/24}}
ttl: 2h
inventory: {vars: {a: 1}, groups: {both: [cloud, core]}}
groups:
  cloud:
    image: {source: "https://me:pw@images.invalid/a.qcow2?token=1", sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
    cdrom: /images/tools.iso
    cpus: 2
    memory: 2GiB
    disk: 20GiB
    disks: {data: 1GiB, log: {size: 2GiB, bus: scsi}}
    boot: [disk, cdrom]
    firmware: uefi
    tpm: true
    vnc: 127.0.0.1
    autostart: true
    xml: <domain><title>a</title></domain>
    mac: "52:54:00:00:00:10"
    address: 10.9.0.10
    nics: [{network: back, address_offset: 7, mac: "52:54:00:00:00:11", model: e1000}]
    user: ops
    password: correct-horse
    ssh_password: true
    authorized_keys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFn3NRmho7D6v0OHETpwwTUZzSeNCo+03gJcl33Ks1uG a<b]
    packages: [jq, -nano]
    cloud_init: [{timezone: UTC}]
    network_config: {version: 2}
    env: {A: a, B: b}
    files: {/etc/a: {content: a, mode: "4750", owner: "ops:ops"}, /etc/b: {content: b}}
    run: ["true", echo a]
    wait: ssh
    timeout: 3m
    settle: 2s
    reboot: true
    probes: {api: {port: 443, https: /health, status: 429, verify: true}, up: {command: "true"}}
    on_change: replace
    vars: {b: 2}
    roles:
      haproxy:
        listeners:
          api: {port: 6443, backend_port: 443, backends: [web], balance: source, check: {https: /healthz, status: 204, ca_file: /etc/ca.pem}}
          web: {port: 80, backends: [empty], fallback: [web], check: {http: /}}
        stats: {port: 9001, path: /s, user: me, password: stats, public: true}
        max_connections: 10
        timeouts: {connect: 1s, client: 2s, server: 3s, tunnel: 4s}
        extra: "# extra"
        restart: on-failure
      dnsmasq: {dhcp: [web], records: {api: cloud, "*.apps": 10.9.0.99}, forward: [192.0.2.1], allow: [192.0.2.0/24], restart: "no"}
      suse:
        registration_code: code
        ha_registration_code: ha
        release: "15.6"
        caasp: "4.5"
        arch: aarch64
        repositories: {a: {url: "https://repo.invalid/a", key: "https://repo.invalid/key"}, b: {url: "https://repo.invalid/b", gpgcheck: false}}
      chrony: {servers: [{host: a.invalid, options: [iburst]}], pools: [b.invalid], makestep: {threshold: 0.5, limit: -1}, install: false}
      vault:
        hostname: vault.invalid
        version: v1.2.3
        mirror: https://mirror.invalid/vault/
        sha256: bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
        tls: {certificate: {file: none}, key: {file: none}, ca: {file: none}, client_auth: true}
        etcd: {urls: ["https://etcd.invalid:2379/"], prefix: /p/, ca: {file: none}, certificate: {file: none}, key: {file: none}, user: me, password: etcd}
      node_exporter: {port: 9101, version: 1.5.0}
      fluent_bit:
        install: false
        forward: {host: logs.invalid, port: 1, hostname: me.invalid, shared_key: shared, ca: {file: none}}
        units: {ssh: ssh}
        metrics: {port: 2021}
  core:
    image: {existing: core.qcow2}
    ignition: user.ign
    addressing: static
    address_offset: 20
    after: [cloud]
    roles:
      haproxy: {stats: {}, image: registry.invalid/haproxy, registry: {user: me, password: registry, insecure: true}}
      dnsmasq: {image: registry.invalid/dnsmasq, registry: {user: me, password: registry}}
      chrony: {pools: [b.invalid]}
  web:
    image: debian-12
    count: 2
    roles:
      suse: {rmt: {server: rmt.invalid, sha256: cccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccc}}
  named:
    image: debian-12
    machines: {alpha: {roles: {suse: {rmt: {server: rmt.invalid, insecure: true}}}}}
  empty: {image: debian-12, count: 0}
