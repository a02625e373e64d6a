# Three Vault servers on OpenStack, each on a different host. They store their data in your existing etcd cluster.
# Put the certificates and keys in pki/. Afterwards, run `vault operator init` once, and unseal each server.
name: vault
openstack: {}  # use the cloud from OS_CLOUD or the OS_* variables
network: {existing: private}

groups:
  server:
    count: 3
    image: debian-12
    openstack:
      flavor: m1.small
      server_group: anti-affinity
      # This group must exist. It must allow port 22 from you, 8200 from clients,
      # 8200 and 8201 between the servers, and 9100 from Prometheus.
      security_groups: [vault]
    roles:
      vault:
        version: 1.21.4
        # Each server advertises its address. To give a server its own name or certificate, list it under `machines`.
        tls:
          certificate: {file: pki/vault.crt}  # after you renew it, `up` reloads it and Vault stays unsealed
          key: {file: pki/vault.key}
          ca: {file: pki/ca.crt}
        etcd:
          urls: ["https://etcd0.internal:2379", "https://etcd1.internal:2379", "https://etcd2.internal:2379"]
          ca: {file: pki/etcd-ca.crt}
          user: vault
          password: {env: ETCD_PASSWORD}
      node_exporter: {}
      fluent_bit:  # forwards the logs of the other three roles
        forward: {host: logs.internal, shared_key: {env: FORWARD_KEY}, ca: {file: pki/ca.crt}}
      chrony:
        pools: [{host: pool.ntp.org, options: [iburst]}]
    probes:
      # This probe also passes before Vault is initialised and unsealed, because you do those steps after `up`.
      health: {port: 8200, https: "/v1/sys/health?standbyok=true&uninitcode=200&sealedcode=200"}
