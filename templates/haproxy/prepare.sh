# shellcheck shell=sh
# prepare_haproxy FOLDER makes room for the configuration and the admin socket.
prepare_haproxy() {
  mkdir -p "$1" /var/lib/haproxy
  if [ "$(systemctl show --property NeedDaemonReload haproxy)" = NeedDaemonReload=yes ]; then
    systemctl daemon-reload
  fi
  # SELinux would keep HAProxy to the ports of web servers.
  if selinuxenabled 2>/dev/null; then
    setsebool -P haproxy_connect_any on
  fi
}
