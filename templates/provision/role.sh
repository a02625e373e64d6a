# shellcheck shell=sh
# load_role FOLDER... creates a role's folders, and makes systemd read the role's units.
load_role() {
  [ $# = 0 ] || mkdir -p "$@"
  systemctl daemon-reload
}

# add_line FILE LINE
add_line() {
  mkdir -p "${1%/*}"
  grep -qsxF "$2" "$1" || printf '\n%s\n' "$2" >>"$1"
}

# restart_if_running UNIT ignores a failure. The push that follows starts the service with its configuration, and reports what is wrong.
restart_if_running() { systemctl try-restart "$1" || true; }
