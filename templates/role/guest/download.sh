# shellcheck shell=sh
signing_key=

# platform prints the CPU architecture as Go names it, such as amd64.
platform() {
  uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/'
}

# scratch changes to a new folder, which is removed when the step ends. It is in /var/tmp, because /tmp may be too small.
scratch() {
  scratch=$(mktemp -d /var/tmp/drover.XXXXXX)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch" || exit
}

# fetch MIRROR PATH [checked] downloads a file to the current folder.
# curl reads the URL from its input, because the URL may hold a password, which `ps` would show.
# An HTTPS mirror may redirect to plain HTTP only for a file that the caller checks against a checksum.
fetch() {
  echo "Fetching $2"
  redirects=http,https
  case $1 in [Hh][Tt][Tt][Pp][Ss]:*) [ "$3" = checked ] || redirects=https ;; esac
  printf 'url = %s/%s\n' "$1" "$2" | curl --disable --config - --globoff --fail --silent --show-error --location \
    --proto-redir "=$redirects" --connect-timeout 30 --speed-time 60 --retry 5 --retry-connrefused --output "${2##*/}" || {
    code=$?
    # Status 1 is curl's "unsupported protocol".
    [ $code != 1 ] || echo "The mirror redirects $2 to an insecure address. Use a mirror that stays on HTTPS." >&2
    return $code
  }
}

# signed_by KEY COMMAND... runs a command, during which `download` requires KEY's signature on the list of checksums. KEY is an armored file.
signed_by() {
  signing_key=$1
  shift
  "$@"
}

# verify_signature FILE checks FILE.sig. gpgv reads only binary keys.
verify_signature() {
  sed '/^[-=]/d' "$signing_key" | base64 -d >key.gpg
  gpgv --homedir . --keyring ./key.gpg --weak-digest SHA1 "$1.sig" "$1" || {
    echo "$1 does not have a valid signature from its maker. If you trust this release, give the role its sha256." >&2
    return 1
  }
}

# verify FILE SHA256
verify() {
  found=$(sha256sum <"$1")
  [ "$found" = "$2  -" ] || {
    echo "$1 has the SHA-256 ${found%% *}, and should have ${2:-one in the list of sums}." >&2
    return 1
  }
}

# download MIRROR FOLDER FILE SUMS SHA256 fetches a file, and checks it against SHA256.
# If SHA256 is empty, it uses the list of checksums in the file SUMS.
download() {
  sum=$5
  if [ -z "$sum" ]; then
    fetch "$1" "$2/$4"
    if [ -n "$signing_key" ]; then
      fetch "$1" "$2/$4.sig"
      verify_signature "$4"
    fi
    sum=$(awk -v file="$3" '$2 == file || $2 == "*" file { print $1; exit }' "$4")
  fi
  fetch "$1" "$2/$3" checked
  verify "$3" "$sum"
}
