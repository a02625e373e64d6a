# shellcheck shell=sh
# run_script FILE runs one of the user's commands, with the machine's variables.
run_script() {
  IFS= read -r first_line <"$1" || true
  set -a
  # shellcheck disable=SC1091 # It is on the guest.
  . /etc/drover/env
  case $first_line in
  '#!'*) exec "$1" ;;
  *) exec /bin/sh -e "$1" ;;
  esac
}
