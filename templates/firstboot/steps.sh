# shellcheck shell=sh
state=/var/lib/drover
export HOME=/root PATH="$PATH:/usr/sbin:/sbin"
umask 022

# fail MESSAGE ends first boot. Everyone can read the message.
fail() {
  echo "drover: $1" >&2
  echo "$1" >$state/failed.new
  mv $state/failed.new $state/failed
  exit 1
}

# step NAME COMMAND... runs a command or a function. If it fails, first boot ends.
step() {
  name=$1
  shift
  echo "$name" >$state/step
  echo "drover: $name"
  (
    set -e
    "$@"
  ) </dev/null
  status=$?
  [ $status = 0 ] || fail "$name exited with status $status"
}

mkdir -p $state
if [ -e $state/failed ] || [ -e $state/done ]; then
  exit 0
fi
# If a restart interrupted a step, fail instead of running that step twice.
[ ! -s $state/step ] || fail "$(cat $state/step) was cut short by a restart"
