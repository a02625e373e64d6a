package textfile

import (
	"bytes"
	"crypto/x509"

	"github.com/drover-vm/drover/internal/fault"
)

// ReadPEM reads a file of certificates or keys. It removes any byte-order mark, which would hide the first block from encoding/pem.
// It does not use Decode, because the comments between the blocks may be in any encoding.
func ReadPEM(path string) ([]byte, error) {
	data, err := ReadSettings(path)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// AddCertFile adds the certificates in path, the value of SSL_CERT_FILE, to a pool.
func AddCertFile(pool *x509.CertPool, path string) error {
	if text, err := ReadPEM(path); err != nil || !pool.AppendCertsFromPEM(text) {
		return fault.Permanent("cannot read a certificate from SSL_CERT_FILE (%s)", path).Try("point it at a PEM file, or unset it")
	}
	return nil
}
