# shellcheck shell=sh
# start_chrony FILE copies a configuration to the distribution's path for it, and restarts chrony.
start_chrony() {
  config=/etc/chrony.conf service=chronyd
  if [ -e /etc/chrony/chrony.conf ]; then
    config=/etc/chrony/chrony.conf service=chrony
  fi
  cat "$1" >$config
  systemctl --quiet is-enabled $service || systemctl enable $service
  systemctl restart $service
}
