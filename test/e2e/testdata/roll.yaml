name: roll
defaults: {image: $LAB_IMAGES/cloud.qcow2, memory: 512MiB, timeout: 30m}
groups:
  web:
    count: 2
    disks: {data: 1GiB}
    run:
      - echo "$DROVER_HOSTNAME" >/srv/index.html
      - systemd-run python3 -m http.server --directory /srv 8080
    probes:
      page: {port: 8080, http: /}
  lb:
    roles:
      haproxy:
        listeners:
          web: {port: 80, backend_port: 8080, backends: [web], balance: roundrobin}
