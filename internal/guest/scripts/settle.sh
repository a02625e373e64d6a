# shellcheck shell=sh
# Arguments: PATH...
# Gives the paths their SELinux labels, and writes everything to the disk.
if [ $# -gt 0 ] && command -v restorecon >/dev/null; then
  restorecon -R -- "$@"
fi
sync
