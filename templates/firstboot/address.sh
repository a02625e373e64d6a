# shellcheck shell=sh
# device_of MAC prints the name of the interface with that MAC.
device_of() {
  ip -o link | awk -v mac="$1" 'index($0, "link/ether " mac) { sub(/[:@].*/, "", $2); print $2; exit }'
}

# learn_address MAC adds DROVER_ADDRESS to the machine's variables. It is the address that DHCP gave that interface.
learn_address() {
  device=$(device_of "$1")
  address=$(ip -o -4 address show dev "$device" scope global | awk '{ sub(/\/.*/, "", $4); print $4; exit }')
  echo "DROVER_ADDRESS=$address" >>/etc/drover/env
}
