# shellcheck shell=sh
# shellcheck disable=SC2154 # job.sh sets job.
mounts_unit=/etc/systemd/system/drover-mounts.service

install_bindfs() {
  packages bindfs:bindfs:bindfs || {
    echo 'A writable mount needs bindfs, to give new files to the owner of the folder. On Rocky and AlmaLinux, add epel-release to packages.' >&2
    echo 'To mount the folder without bindfs, set "readonly: true" or "keep_owners: true".' >&2
    return 1
  }
}

# remove_mounts SCRIPT unmounts the shared folders, and removes their service.
remove_mounts() {
  [ ! -e $mounts_unit ] || systemctl --quiet disable --now drover-mounts
  rm -f $mounts_unit "$1"
  systemctl daemon-reload
  systemctl reset-failed drover-mounts 2>/dev/null || true
}

# set_mounts SCRIPT installs the job's files as the service, and mounts the shared folders.
set_mounts() {
  [ ! -e $mounts_unit ] || systemctl stop drover-mounts
  install -D -m 644 "$job/mounts.sh" "$1"
  install -m 644 "$job/unit" $mounts_unit
  systemctl daemon-reload
  systemctl --quiet enable drover-mounts
  systemctl start drover-mounts || {
    journalctl --boot --unit drover-mounts --lines 10 --output cat >&2
    return 1
  }
}
