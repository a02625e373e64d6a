# shellcheck shell=sh
# prepare_dnsmasq FOLDER makes room for the configuration, and stops any dnsmasq that the image started.
prepare_dnsmasq() {
  mkdir -p "$1"
  systemctl stop dnsmasq 2>/dev/null || true
  systemctl daemon-reload
}
