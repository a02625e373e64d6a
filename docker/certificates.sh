#!/bin/sh
# Usage: certificates.sh FOLDER [USER...]
# Creates the certificates for docker-compose.yml in FOLDER, and a certificate for each USER in FOLDER/users/USER.
# Existing certificates are kept, unless they expire within 30 days. Needs OpenSSL 3.
set -eu
umask 077

folder=${1:?usage: certificates.sh FOLDER [USER...]}
shift
mkdir -p -- "$folder"
cd -- "$folder"

quietly() { output=$("$@" 2>&1) || { echo "$output" >&2 && exit 1; }; }
new() { quietly openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "$@"; }

# issue FOLDER NAME USES [OPTION...] creates one certificate and its key.
# Each certificate has its own folder, so that no container sees another container's key.
issue() {
  holder=$1 name=$2 uses=$3
  shift 3
  if openssl x509 -in "$holder/cert.pem" -checkend $((30 * 24 * 3600)) >/dev/null 2>&1 &&
    openssl verify -CAfile ca.pem "$holder/cert.pem" >/dev/null 2>&1; then
    return
  fi
  mkdir -p "$holder"
  cp ca.pem "$holder/ca.pem"
  new -days 730 -subj "/CN=$name" -CA ca.pem -CAkey ca.key -keyout "$holder/key.pem" -out "$holder/cert.pem" \
    -addext basicConstraints=CA:false -addext "extendedKeyUsage=$uses" "$@"
  echo "Created a certificate in $PWD/$holder"
}

[ -f ca.pem ] || new -days 7300 -subj "/CN=Drover team" -keyout ca.key -out ca.pem

issue postgres postgres serverAuth -addext subjectAltName=DNS:postgres
# PostgreSQL uses the name in a client's certificate as the role name, so only this certificate can log in to the database.
issue temporal temporal serverAuth,clientAuth -addext subjectAltName=DNS:temporal,DNS:localhost,IP:127.0.0.1
issue worker worker clientAuth
for user; do
  case $user in
  '' | .* | *[!A-Za-z0-9@._-]*) echo "certificates.sh: a user name may contain only letters, digits and @._-, and must not start with a dot: $user" >&2 && exit 2 ;;
  esac
  issue "users/$user" "user $user" clientAuth
done
