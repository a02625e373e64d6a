# shellcheck shell=sh
export ZYPP_LOCK_TIMEOUT=300

# hiding SECRET COMMAND... runs a command, and masks the secret in its output.
hiding() {
  secret=$1 status=0
  shift
  output=$("$@" 2>&1) || status=$?
  while [ -n "$secret" ]; do
    case $output in
    *"$secret"*) printf '%s********' "${output%%"$secret"*}" && output=${output#*"$secret"} ;;
    *) break ;;
    esac
  done
  printf '%s\n' "$output"
  return $status
}

# add_repository OPTION URL NAME replaces any repository of that name.
add_repository() {
  [ ! -e "/etc/zypp/repos.d/$3.repo" ] || zypper --non-interactive --quiet removerepo -- "$3" || return
  zypper --non-interactive --quiet addrepo --refresh "$1" -- "$2" "$3"
}

# trust_rmt URL [SHA256] makes the guest trust the certificate at a URL, unless SHA256 is given and does not match.
trust_rmt() {
  certificate=/etc/drover/rmt.crt
  curl --fail --silent --show-error --tlsv1.2 --insecure --connect-timeout 10 --retry 3 --output $certificate "$1"
  digest=$(sha256sum <$certificate)
  if [ -n "$2" ] && [ "${digest%% *}" != "$2" ]; then
    echo "The server's rmt.crt has the SHA-256 ${digest%% *}, not $2." >&2
    return 1
  fi
  install -D -m 644 $certificate /etc/pki/trust/anchors/rmt-server.pem
  update-ca-certificates
}
