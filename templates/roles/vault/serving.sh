# shellcheck shell=sh
# serving succeeds if Vault presents the certificate that is on disk. It does so even to a client that it then rejects.
serving() {
  wanted=$(openssl x509 -in /opt/vault/vault-server.crt) &&
    [ "$(timeout 10 openssl s_client -connect 127.0.0.1:8200 </dev/null 2>/dev/null | openssl x509 2>/dev/null)" = "$wanted" ]
}

# stale succeeds if the settings or the program on disk have changed since Vault started.
stale() {
  [ "$(cat /run/vault/settings.id 2>/dev/null)" != "$(cat /opt/vault/settings.id)" ] ||
    readlink "/proc/$(systemctl show --property MainPID --value vault)/exe" | grep -q ' (deleted)$'
}

# restarts succeeds if Vault needs a restart, and a restart is safe because Vault is already sealed or refuses connections.
restarts() {
  stale || return 1
  answer=$(curl --disable --silent --insecure --max-time 10 --noproxy '*' https://127.0.0.1:8200/v1/sys/seal-status) || [ $? = 7 ] || return 1
  case $answer in '' | *'"sealed":true'*) ;; *) return 1 ;; esac
}
