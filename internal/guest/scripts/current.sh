# shellcheck shell=sh
# Arguments: PATH PREVIOUS SHA256 ACTIVE
# Succeeds if the service is running, and has loaded the configuration with that checksum.
[ ! -e "$2" ] && [ "$(sha256sum <"$1")" = "$3  -" ] && sh -c "$4"
