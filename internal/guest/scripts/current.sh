# shellcheck shell=sh
# PATH PREVIOUS SHA256 ACTIVE succeeds if the service runs, and has loaded the configuration with that sum.
[ ! -e "$2" ] && [ "$(sha256sum <"$1")" = "$3  -" ] && sh -c "$4"
