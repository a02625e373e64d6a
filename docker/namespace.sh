#!/bin/sh
# Creates the namespace "default" if it does not exist.
# It retries, because the server opens its port shortly before it can answer requests.
namespace() {
  temporal operator namespace "$@" --namespace default \
    --tls-ca-path "$CERTS/ca.pem" --tls-cert-path "$CERTS/cert.pem" --tls-key-path "$CERTS/key.pem"
}

for _ in $(seq 60); do
  namespace describe && exit
  namespace create --retention 720h || sleep 2
done
exit 1
