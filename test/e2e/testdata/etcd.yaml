# Two etcd members with TLS and a root password. The first makes the certificate, and passes it to the second.
name: etcd
network: {cidr: 10.93.0.0/24}
defaults:
  image: $LAB_IMAGES/cloud.qcow2
  memory: 768MiB
  timeout: 30m
  packages: [$LAB_IMAGES/etcd/etcd-server.deb, $LAB_IMAGES/etcd/etcd-client.deb, $LAB_IMAGES/etcd/pipexec.deb]
  env:
    ROOT_PASSWORD: {generate: root}
    ETCDCTL_CACERT: /etc/etcd/cert.pem
  files:
    /etc/default/etcd: {content: "DAEMON_ARGS=--version\n"}  # so the package does not start a cluster of one
    /etc/systemd/system/etcd.service.d/simple.conf: {content: "[Service]\nType=simple\n"}
groups:
  first:
    run:
      - >-
        mkdir -p /etc/etcd && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=etcd
        -addext "subjectAltName=IP:$DROVER_ADDRESSES_FIRST,IP:$DROVER_ADDRESSES_SECOND" -keyout /etc/etcd/key.pem -out /etc/etcd/cert.pem
      - chown etcd /etc/etcd/key.pem
      - {file: member.sh}
    outputs:
      key: {file: /etc/etcd/key.pem}
      cert: {file: /etc/etcd/cert.pem, save: ca.pem}
  second:
    files:
      /etc/etcd/key.pem: {content: {output: first.key}, owner: etcd, mode: "0600"}
      /etc/etcd/cert.pem: {content: {output: first.cert}}
    run:
      - {file: member.sh}
      - |
        export ETCDCTL_ENDPOINTS="https://$DROVER_ADDRESS:2379" ETCDCTL_COMMAND_TIMEOUT=2m
        until etcdctl endpoint health; do sleep 1; done
        echo "The root password is $ROOT_PASSWORD"
        echo "$ROOT_PASSWORD" | etcdctl user add root --interactive=false
        etcdctl auth enable
    probes:
      client: {port: 2379}
    outputs:
      client:
        command: printf 'export ETCDCTL_%s\n' "ENDPOINTS=https://$DROVER_ADDRESSES_FIRST:2379" CACERT=ca.pem "USER=root:$ROOT_PASSWORD"
        save: client.env
