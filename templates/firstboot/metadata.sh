# shellcheck shell=sh
# Lets only root's own processes reach the metadata service, which gives out the user-data and so the machine's secrets.
# Routing rules need no firewall, and they cover the packets of containers too.
# systemd-networkd would delete a rule that it does not know, unless its protocol is "kernel". An older `ip` has no such option.
add_rule() { ip "$@" protocol kernel 2>/dev/null || ip "$@"; }
close_metadata() {
  ! ip "$1" rule show | grep -q "to $2 prohibit" || return 0
  # Root jumps over the ban, and so keeps its route, in whichever table that is.
  add_rule "$1" rule add priority 10 to "$2" nop &&
    add_rule "$1" rule add priority 8 to "$2" iif lo uidrange 0-0 goto 10 &&
    add_rule "$1" rule add priority 9 to "$2" prohibit
}
[ ! -e /proc/net/if_inet6 ] || close_metadata -6 fe80::a9fe:a9fe || exit
close_metadata -4 169.254.169.254 || exit
