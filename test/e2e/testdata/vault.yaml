name: safe
network: {cidr: 10.96.0.0/24}
networks:
  store: {cidr: 10.96.1.0/24, mode: nat}
groups:
  server:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 2GiB
    address: 10.96.0.10
    disks: {data: 16MiB, journal: {size: 32MiB, bus: scsi}}
    nics: [{network: store, address: 10.96.1.7}]
    roles:
      chrony:
        servers: [{host: 10.96.0.1, options: [iburst]}]
        pools: [10.96.1.1]
      node_exporter: {version: 1.5.0, mirror: $LAB_HTTP/releases/node_exporter}
      fluent_bit:
        mirror: $LAB_HTTP/releases/fluent-bit
        forward: {host: 198.18.0.1, shared_key: {env: VAULT_PASSWORD}, ca: {file: ca.pem}}
      vault:
        mirror: $LAB_HTTP/releases/vault/
        tls: {certificate: {file: 10.96.0.10.pem}, key: {file: 10.96.0.10.key}, ca: {file: ca.pem}}
        etcd:
          urls: https://198.18.0.1:2379
          prefix: /lab/
          ca: {file: ca.pem}
          certificate: {file: client.pem}
          key: {file: client.key}
    probes:
      health: {port: 8200}
