# shellcheck shell=sh
# await CHECK ARG... waits until the guest has noticed a device.
await() {
  for _ in $(seq 60); do
    ! "$@" || return 0
    sleep 1
  done
  echo "The guest does not see $2 as the stack file gives it. If its kernel cannot hot-plug devices, run \`drover restart\` for this machine, and then \`drover up\`." >&2
  return 1
}

has_interface() { grep -qix "$1" /sys/class/net/*/address; }

# has_disk SERIAL BYTES succeeds if the guest sees the disk with at least that size.
has_disk() {
  # Linux reads the new size of a SCSI disk only when it is asked to.
  for rescan in /sys/block/sd*/device/rescan; do
    [ ! -e "$rescan" ] || echo 1 >"$rescan"
  done
  lsblk --nodeps --noheadings --bytes --output SERIAL,SIZE | awk -v serial="$1" -v size="$2" '$1 "" == serial && $2 >= size { found = 1 } END { exit !found }'
}

# forget_interfaces SCRIPT removes the settings of the interfaces that are gone. SCRIPT sets up the added interfaces, and Drover sends it again if there are any.
forget_interfaces() {
  if [ -e "$1" ]; then
    systemctl --quiet disable --now drover-nics
    systemctl reset-failed drover-nics 2>/dev/null || true
    rm -f "$1"
  fi
  # Other network managers match an interface by its MAC, and ignore one that is missing. ifupdown would fail at each boot.
  for file in /etc/network/interfaces.d/50-cloud-init /etc/network/interfaces.d/50-cloud-init.cfg; do
    [ -e $file ] || continue
    awk '$1 ~ /^(auto|allow-hotplug|iface)$/ { name = $2; sub(/:.*/, "", name); gone = system("test -e /sys/class/net/" name) } !gone' $file >/run/drover-interfaces
    cat /run/drover-interfaces >$file
  done
}

# grow_root runs the same modules as each boot does, so the user's `growpart` and `resize_rootfs` apply.
grow_root() {
  cloud-init single --name growpart --frequency always
  cloud-init single --name resizefs --frequency always
}
