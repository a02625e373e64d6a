# Two web servers behind a balancer. `make demo` supplies the image.
name: demo
defaults:
  memory: 512MiB
groups:
  web:
    count: 2
    files:
      /etc/systemd/system/hello.service:
        content: |
          [Service]
          DynamicUser=yes
          AmbientCapabilities=CAP_NET_BIND_SERVICE
          ExecStart=/usr/bin/python3 -m http.server --directory /srv/hello 80

          [Install]
          WantedBy=multi-user.target
    run:
      - install -d -m 755 /srv/hello
      - echo "Hello from $(hostname)" | install -m 644 /dev/stdin /srv/hello/index.html
      - systemctl enable --now hello.service
    probes:
      page: {port: 80, http: /}
  lb:
    roles:
      haproxy:
        listeners:
          http: {port: 80, backends: [web], balance: roundrobin, check: {http: /}}
    probes:
      balanced: {port: 80, http: /}
