#!/bin/sh
# Usage: own-certificate.sh DIR [NAMESPACE]
# Writes tls.crt and tls.key for the webhook into DIR, and an authority (ca.crt, ca.key) unless one is there.
# Run it again to renew. It needs OpenSSL 3.
set -eu
umask 077

host="remit-webhook.${2:-remit-system}.svc"
mkdir -p "${1:?Usage: own-certificate.sh DIR [NAMESPACE]}"
cd "$1"

new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "$@"; }

[ -e ca.crt ] || [ -e ca.key ] || new -days 3650 -subj /CN=remit-webhook-ca -keyout ca.key -out ca.crt
new -days 365 -subj /CN=remit-webhook -CA ca.crt -CAkey ca.key -keyout tls.key -out tls.crt \
  -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth -addext "subjectAltName=DNS:$host"
