# shellcheck shell=sh
# reload UNIT PORT... starts or reloads a service, and waits until `serving` says that it has read its configuration.
# The caller may set $verb to another action of systemctl, and $patience to another timeout in seconds.
reload() {
  unit=$1
  shift
  if systemctl --quiet is-active firewalld; then
    for port; do
      firewall-cmd --quiet --add-port="$port"
      firewall-cmd --quiet --permanent --add-port="$port"
    done
  fi
  systemctl --quiet is-enabled "$unit" || systemctl --quiet enable "$unit"
  systemctl reset-failed "$unit" 2>/dev/null || true
  if systemctl "${verb:-reload-or-restart}" "$unit"; then
    deadline=$(($(date +%s) + ${patience:-20}))
    # Stop waiting once the service has restarted three times. reset-failed has set that count to zero.
    while [ "$(date +%s)" -lt $deadline ] && ! systemctl show --property NRestarts "$unit" | grep -Eq '=([3-9]|..+)$'; do
      ! serving || return 0
      sleep 0.2
    done
  fi
  echo "$unit does not serve the new configuration. Its log ends:" >&2
  journalctl --no-pager --output=cat --lines=15 --unit="$unit" >&2
  return 1
}
