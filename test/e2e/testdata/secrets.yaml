# A secret in every key that can hold one. The guests never boot.
name: hush
defaults:
  image: http://me:SECRET-url@$LAB_ADDRESS/blank.qcow2?token=SECRET-query
  memory: 64MiB
  timeout: 1s
  password: SECRET-password
  env: {PLAIN: SECRET-plain, FROM_ENV: {env: PLANTED}, FROM_FILE: {file: secret.txt}}
  files:
    /etc/inline: {content: SECRET-content}
    /etc/copied: {file: secret.txt}
  run: [login --token SECRET-run]
  probes: {login: {command: check SECRET-probe}, page: {port: 80, http: "/health?token=SECRET-path"}}
  vars: {ansible_become_password: SECRET-var}
groups:
  cloud:
    cloud_init: [{write_files: [{path: /etc/token, content: SECRET-cloud-init}]}]
    network_config: network.yaml
    roles:
      haproxy:
        listeners: {web: {port: 80, backends: [cloud], check: {http: "/health?token=SECRET-check"}}}
        stats: {user: admin, password: SECRET-stats}
        extra: "userlist team\n  user me insecure-password SECRET-extra"
      suse:
        registration_code: SECRET-scc
        ha_registration_code: SECRET-ha
        repositories: {private: {url: "https://me:SECRET-repo@repo.invalid/", key: "https://me:SECRET-key@repo.invalid/key"}}
  core:
    ignition: user.ign
    roles:
      haproxy: {listeners: {api: {port: 6443, backends: [cloud]}}, image: registry.invalid/haproxy, registry: {user: me, password: SECRET-registry}}
      dnsmasq: {image: registry.invalid/dnsmasq, registry: {user: me, password: SECRET-registry}}
inventory:
  vars: {vault_token: SECRET-inventory}
