# shellcheck shell=sh
# give NUMBER OWNER MODE FILE [FOLDER...] sets the owner of a file and its folders, unless that is already done.
# It sets the mode afterwards, because chown clears the setuid bit.
give() {
  [ ! -e "/var/lib/drover/given-$1" ] || return 0
  number=$1 owner=$2 mode=$3
  shift 3
  chown -h -- "$owner" "$@" && chmod -- "$mode" "$1" && : >"/var/lib/drover/given-$number"
}
