# shellcheck shell=sh
# Arguments: BOOT_ID
# Reboots only if BOOT_ID is the current boot, so a late or repeated request does nothing.
[ "$(cat /proc/sys/kernel/random/boot_id)" != "$1" ] || reboot
