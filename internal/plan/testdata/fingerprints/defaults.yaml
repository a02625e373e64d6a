# Every role, and every key that holds other keys, with as much as possible left at its default. Never change this file.
name: defaults
libvirt: {uri: "qemu:///system"}
defaults: {image: debian-12}
groups:
  plain: {}
  none: {guest: none}
  ignition: {guest: ignition}
  parts:
    disks: {data: 1GiB}
    files: {/etc/a: {content: a}}
    probes: {ssh: {port: 22}}
  haproxy: {roles: {haproxy: {stats: {}, listeners: {web: {port: 80, backends: [plain]}}}}}
  dnsmasq: {roles: {dnsmasq: {}}}
  suse: {roles: {suse: {rmt: rmt.invalid, repositories: {a: "https://repo.invalid/a"}}}}
  chrony: {roles: {chrony: {servers: [a.invalid]}}}
  vault: {roles: {vault: {tls: {certificate: {file: none}, key: {file: none}}, etcd: {urls: "https://etcd.invalid:2379"}}}}
  exporter: {roles: {node_exporter: {}}}
  fluent: {roles: {fluent_bit: {forward: {host: logs.invalid}, units: {ssh: ssh}}}}
