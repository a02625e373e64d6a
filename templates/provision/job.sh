# shellcheck shell=sh
# shellcheck disable=SC2034 # The functions of the steps use these.
state=/var/lib/drover job=${0%/*}

# step NAME COMMAND... runs a command or a function. If it fails, the job ends with its status.
step() {
  echo "drover: $1"
  shift
  (
    set -e
    "$@"
  )
  status=$?
  [ $status = 0 ] || exit $status
}
