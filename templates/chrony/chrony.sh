# shellcheck shell=sh
# start_chrony FILE puts a configuration where the distribution keeps it, and starts chrony on it.
start_chrony() {
  config=/etc/chrony.conf service=chronyd
  if [ -e /etc/chrony/chrony.conf ]; then
    config=/etc/chrony/chrony.conf service=chrony
  fi
  cat "$1" >$config
  systemctl --quiet is-enabled $service || systemctl enable $service
  systemctl restart $service
}
