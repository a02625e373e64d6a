# shellcheck shell=sh
# wire MAC [ADDRESS] brings up the interface with that MAC. The only route that it adds is to the address's own subnet.
wire() {
  file=$(grep -lix "$1" /sys/class/net/*/address | head -n 1)
  if [ -z "$file" ]; then
    echo "no interface has the MAC $1" >&2
    return 1
  fi
  name=$(basename "${file%/address}")
  # NetworkManager would ask for a DHCP lease, and add the lease's routes.
  if systemctl is-active --quiet NetworkManager; then
    printf '%s\n' "[device-drover-$name]" "match-device=mac:$1" managed=0 >"/etc/NetworkManager/conf.d/drover-$name.conf"
    # That file takes effect at the next boot. For this one, give up any lease first, or its name servers would stay.
    nmcli device disconnect "$name" >/dev/null 2>&1 || true
    nmcli device set "$name" managed no
  fi
  ip link set dev "$name" up
  [ $# -lt 2 ] || ip address replace "$2" dev "$name"
}
