# shellcheck shell=sh
# platform prints the processor's name as Go's releases spell it.
platform() {
  uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/'
}

# scratch enters a new folder, which goes when the step ends. /tmp may be too small.
scratch() {
  scratch=$(mktemp -d /var/tmp/drover.XXXXXX)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch" || exit
}

# fetch MIRROR PATH saves a file under its own name. The mirror may hold a login, which `ps` would show.
fetch() {
  echo "Fetching $2"
  printf 'url = %s/%s\n' "$1" "$2" | curl --disable --config - --globoff --fail --silent --show-error --location \
    --connect-timeout 30 --speed-time 60 --retry 5 --retry-connrefused --output "${2##*/}"
}

# verify FILE SHA256
verify() {
  found=$(sha256sum <"$1")
  [ "$found" = "$2  -" ] || {
    echo "$1 has the SHA-256 ${found%% *}, and should have ${2:-one in the list of sums}." >&2
    return 1
  }
}

# download MIRROR FOLDER FILE SUMS SHA256 fetches a file, and checks it against the sum or else the folder's list of sums.
download() {
  sum=$5
  if [ -z "$sum" ]; then
    fetch "$1" "$2/$4"
    sum=$(awk -v file="$3" '$2 == file || $2 == "*" file { print $1; exit }' "$4")
  fi
  fetch "$1" "$2/$3"
  verify "$3" "$sum"
}
