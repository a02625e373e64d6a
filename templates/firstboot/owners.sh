# shellcheck shell=sh
# give NUMBER OWNER MODE FILE [FOLDER...] hands a file to its owner, once. A change of owner clears setuid.
give() {
  [ ! -e "/var/lib/drover/given-$1" ] || return 0
  number=$1 owner=$2 mode=$3
  shift 3
  chown -h -- "$owner" "$@" && chmod -- "$mode" "$1" && : >"/var/lib/drover/given-$number"
}
