# A k3s server and two agents. The agents get the server's address from /etc/drover/env, which Drover writes.
# First run `export K3S_TOKEN=$(openssl rand -hex 16)`. Save that value, because later runs need the same one.
name: k3s

defaults:
  image: debian-12
  cpus: 2
  memory: 2GiB
  packages: [curl]
  env:
    K3S_TOKEN: {env: K3S_TOKEN}
    INSTALL_K3S_CHANNEL: stable
  run:  # these commands run before each group's own
    - curl -fsSL -o /root/install-k3s.sh https://get.k3s.io

groups:
  server:
    run:
      - sh /root/install-k3s.sh server --node-ip "$DROVER_ADDRESS"
    probes:
      api: {command: k3s kubectl get --raw /readyz}
  agent:
    count: 2
    after: [server]
    run:
      - K3S_URL="https://$DROVER_ADDRESSES_SERVER:6443" sh /root/install-k3s.sh agent
    probes:
      kubelet: {port: 10250}
