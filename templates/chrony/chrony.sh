# shellcheck shell=sh
# start_chrony FILE puts a configuration where the distribution keeps it, and starts chrony on it.
start_chrony() {
  config=/etc/chrony.conf service=chronyd
  if [ -e /etc/chrony/chrony.conf ]; then
    config=/etc/chrony/chrony.conf service=chrony
  fi
  # With no source of its own, it follows the distribution's: the last of two directives counts.
  if grep -Eq '^(server|pool) ' "$1"; then
    cat "$1" >$config
  else
    cat "$1" >>$config
  fi
  systemctl --quiet is-enabled $service || systemctl enable $service
  systemctl restart $service
}
