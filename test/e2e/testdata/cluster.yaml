name: farm
network: {cidr: 10.99.0.0/24, domain: farm.test}
defaults:
  image: $LAB_IMAGES/cloud.qcow2
  memory: 512MiB
  timeout: 30m
  files:
    /etc/systemd/system/page.service:
      content: |
        [Service]
        ExecStart=/usr/bin/python3 -m http.server --directory /srv 8080
        [Install]
        WantedBy=multi-user.target
  cloud_init:
    - bootcmd: [cat /proc/sys/kernel/random/boot_id >>/var/log/boots]
      write_files: [{path: /etc/from-defaults, content: defaults}]
  run:
    - echo "$DROVER_HOSTNAME" >/srv/index.html
groups:
  app:
    address: 10.99.0.250
    reboot: true
    password: {env: FARM_PASSWORD}
    packages: [drover-hello]
    env: {GREETING: "it's $HOME; `id`"}
    cloud_init:
      - write_files: [{path: /etc/from-group, content: group}]
        runcmd: [echo runcmd >>/var/log/order]
        ssh_pwauth: true
    run:
      - echo "run $GREETING" >>/var/log/order
      - systemctl enable page.service
    probes:
      page: {port: 8080, http: /}
      hello: {command: drover-hello}
  # The balancer is also the second server, which saves a boot.
  lb:
    password: {env: FARM_PASSWORD}
    ssh_password: true
    cloud_init: [{ssh_pwauth: false}]
    run:
      - systemctl start page.service
      # The lab's cloud-init is too old to report recoverable errors, so this adds one to its status.
      # cloud-init writes its status again when it ends, but not through this link.
      - |
        python3 - <<'END'
        import json, os
        status = json.load(open("/run/cloud-init/status.json"))
        status["v1"]["init"]["recoverable_errors"] = {"DEPRECATED": ["a key"]}
        status["v1"]["modules-final"]["finished"] = status["v1"]["modules-final"]["start"]
        json.dump(status, open("/run/degraded.json", "w"))
        os.remove("/run/cloud-init/status.json")
        os.symlink("/run/degraded.json", "/run/cloud-init/status.json")
        END
    probes:
      page: {port: 8080}
      balanced: {port: 80, http: /}
    settle: 1s
    roles:
      haproxy:
        listeners:
          web: {port: 80, backend_port: 8080, backends: [app, lb], check: {http: /}}
inventory:
  vars: {tier: "a b #c"}
  groups: {servers: [app, lb]}
