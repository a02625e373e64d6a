# shellcheck shell=sh
# shellcheck disable=SC2154 # job.sh sets state.
# rename_host FIRST NEW sets the hostname, unless the user has given the guest a hostname of their own.
rename_host() {
  now=$(uname -n)
  [ "$now" = "$1" ] || grep -qsxF "$now" "$state/hostnames" || return 0
  echo "$2" >>"$state/hostnames"
  # sudo looks up the hostname, and the network's DNS may not know it.
  ! grep -qwF "$1" /etc/hosts || grep -qxF "127.0.1.1 $2" /etc/hosts || echo "127.0.1.1 $2" >>/etc/hosts
  # cloud-init leaves a hostname alone if it differs from the one that cloud-init has set.
  echo "$2" >/etc/hostname
  echo "$2" >/proc/sys/kernel/hostname
}

# set_variables FILE LINE... adds lines at the end of a file of variables, where they override the old values.
set_variables() {
  file=$1
  shift
  printf '%s\n' "$@" >>"$file"
}
