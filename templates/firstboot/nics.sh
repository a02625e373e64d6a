# shellcheck shell=sh
# These functions change what cloud-init has written for an extra interface. With netplan, there is nothing to change.

# modify_profile DEVICE SETTING... changes the device's profile in NetworkManager, if cloud-init has made one.
modify_profile() {
  systemctl --quiet is-active NetworkManager || return 0
  # The first name comes from the network-manager renderer, and the second from sysconfig.
  profile=$(nmcli --get-values NAME connection show | grep -xF -m 1 -e "cloud-init $1" -e "System $1") || return 0
  shift
  nmcli connection modify id "$profile" "$@"
  nmcli --wait 0 connection up id "$profile"
}

# take_no_address MAC stops an interface from asking for a DHCP lease.
take_no_address() {
  modify_profile "$(device_of "$1")" ipv4.method disabled ipv6.method link-local
  # This unit has failed if it waited for that lease in vain.
  systemctl reset-failed NetworkManager-wait-online 2>/dev/null || true
}

# take_only_address MAC makes an interface ignore the routes and name servers in its DHCP lease.
take_only_address() {
  device=$(device_of "$1")
  modify_profile "$device" ipv4.never-default yes ipv4.ignore-auto-routes yes ipv4.ignore-auto-dns yes

  network=/etc/systemd/network/10-cloud-init-$device.network
  if [ -e "$network" ]; then
    mkdir -p "$network.d"
    printf '%s\n' '[DHCPv4]' UseRoutes=no UseGateway=no UseDNS=no >"$network.d/drover.conf"
    networkctl reload
  fi

  hooks=/etc/dhcp/dhclient-enter-hooks.d
  if [ -d $hooks ] && grep -rqs "^iface $device inet dhcp" /etc/network/interfaces*; then
    lease='new_routers new_rfc3442_classless_static_routes new_domain_name_servers new_domain_name new_domain_search'
    echo "[ \"\$interface\" != $device ] || unset $lease" >"$hooks/drover-$device"
    ifdown "$device"
    # The interface is optional, so first boot goes on if it gets no lease.
    ifup "$device" || true
  fi
}
