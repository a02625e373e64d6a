# shellcheck shell=sh
test ! -e /var/lib/drover/failed || exit 0
trap 'set -- $?; umask 022; mkdir -p /var/lib/drover
[ "$1" = 0 ] || echo "cloud_init: runcmd exited with status $1" >/var/lib/drover/failed' EXIT
