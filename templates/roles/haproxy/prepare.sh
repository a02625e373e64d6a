# shellcheck shell=sh
# prepare_haproxy FOLDER creates the folders for the configuration and the admin socket.
prepare_haproxy() {
  mkdir -p "$1" /var/lib/haproxy
  if [ "$(systemctl show --property NeedDaemonReload haproxy)" = NeedDaemonReload=yes ]; then
    systemctl daemon-reload
  fi
  # SELinux would otherwise let HAProxy use only the usual ports of web servers.
  if selinuxenabled 2>/dev/null; then
    setsebool -P haproxy_connect_any on
  fi
}
