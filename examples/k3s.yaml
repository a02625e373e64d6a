# A k3s server and two agents. After `drover up`, run: kubectl --kubeconfig kubeconfig get nodes
name: k3s

defaults:
  image: debian-12
  cpus: 2
  memory: 2GiB
  packages: [curl]
  env:
    INSTALL_K3S_CHANNEL: stable
  run:  # these commands run before each group's own
    - curl -fsSL -o /root/install-k3s.sh https://get.k3s.io

groups:
  server:
    run:
      - sh /root/install-k3s.sh server --node-ip "$DROVER_ADDRESS"
    probes:
      api: {command: k3s kubectl get --raw /readyz}
    outputs:
      token: {file: /var/lib/rancher/k3s/server/token}
      kubeconfig:  # k3s writes it for use on the server itself
        command: sed "s|//127.0.0.1:|//$DROVER_ADDRESS:|" /etc/rancher/k3s/k3s.yaml
        save: kubeconfig
  agent:
    count: 2
    env:
      K3S_TOKEN: {output: server.token}  # so the agents start after the server is ready
    run:
      - K3S_URL="https://$DROVER_ADDRESSES_SERVER:6443" sh /root/install-k3s.sh agent
    probes:
      kubelet: {port: 10250}
