# shellcheck shell=sh
# prepare_dnsmasq FOLDER creates the configuration's folder, and stops any dnsmasq that the image started.
prepare_dnsmasq() {
  mkdir -p "$1"
  systemctl stop dnsmasq 2>/dev/null || true
  systemctl daemon-reload
}
