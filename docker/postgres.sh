#!/bin/sh
# Starts PostgreSQL so that a login over the network needs a certificate from the CA in $CERTS.
# On Linux, every user of the host can connect to a container's address, even when no port is published.
set -eu

# PostgreSQL reads a key only if it owns the file.
private=$(mktemp -d)
cp "$CERTS/ca.pem" "$CERTS/cert.pem" "$CERTS/key.pem" "$private"
# The Unix socket needs no login: it is inside the container, and the image uses it to create the database.
printf '%s\n' 'local all all trust' 'hostssl all all all cert' >"$private/pg_hba.conf"
chown -R postgres "$private"

exec docker-entrypoint.sh postgres -c hba_file="$private/pg_hba.conf" -c ssl=on \
  -c ssl_ca_file="$private/ca.pem" -c ssl_cert_file="$private/cert.pem" -c ssl_key_file="$private/key.pem"
