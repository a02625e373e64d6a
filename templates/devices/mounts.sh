# shellcheck shell=sh
# Argument: start or stop
action=$1 failed=0

# share TAG PATH ro|rw USER mounts or unmounts a shared folder. If one fails, the others are still tried.
# shellcheck disable=SC2034 # The last line of the script uses failed.
share() { "$action" "$@" || failed=1; }

# If USER is not empty, that user owns every file in the guest, and the folder's owner gets each new file on the hypervisor.
start() {
  mkdir -p "$2" || return
  mount -t virtiofs -o "$3,nosuid,nodev" "$1" "$2" 2>/dev/null ||
    mount -t 9p -o "$3,nosuid,nodev,trans=virtio,version=9p2000.L,msize=524288" "$1" "$2" 2>/dev/null || {
    echo "Cannot mount $2. The guest's kernel needs the driver that the hypervisor uses: virtiofs, or 9p if it has no virtiofsd." >&2
    return 1
  }
  [ -n "$4" ] || return 0
  bindfs --force-user="$(id -u "$4")" --force-group="$(id -g "$4")" \
    --create-for-user="$(stat -c %u "$2")" --create-for-group="$(stat -c %g "$2")" \
    --chown-ignore --chgrp-ignore -o "fsname=$1" "$2" "$2" || {
    umount "$2"
    return 1
  }
}

stop() {
  for _ in bindfs share; do
    ! findmnt --source "$1" --mountpoint "$2" >/dev/null || umount --lazy "$2"
  done
}
