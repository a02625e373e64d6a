# shellcheck shell=sh
# BOOT_ID reboots, but only from that boot: a late or repeated request does nothing.
[ "$(cat /proc/sys/kernel/random/boot_id)" != "$1" ] || reboot
