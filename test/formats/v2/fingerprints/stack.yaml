# Every key that release 2 added to a fingerprint. Never change this file.
name: new
defaults: {image: debian-12}
groups:
  server:
    bake:
      packages: [jq, ./agent.deb]
      files: {/etc/baked: {content: baked, mode: "0600", owner: "ops:ops"}, /opt/baked: {file: app}}
      run: [echo baked, {file: app/install.sh}]
    mounts: {/data: {folder: /srv/data, readonly: true}}
    files: {/opt/app: {file: app}, /opt/app/extra: {content: extra}}
    packages: [nginx, ./agent.deb]
    run: [echo twice, {file: app/install.sh}, echo twice]
    password: {generate: login}
    authorized_keys: []
    outputs: {token: {file: /etc/token}, config: {command: cat /etc/config, save: config}}
  agent:
    env: {TOKEN: {output: server.token}}
    files: {/etc/token: {content: {output: server.token}}}
