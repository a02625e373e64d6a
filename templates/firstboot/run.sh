# shellcheck shell=sh
# with_env COMMAND... runs a command with the machine's variables.
with_env() {
  set -a
  # shellcheck disable=SC1091 # It is on the guest.
  . /etc/drover/env
  exec "$@"
}
