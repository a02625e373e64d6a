package stack

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"
)

// pemBlocks returns the blocks whose type ends in kind.
func pemBlocks(text, kind string) ([]*pem.Block, error) {
	var blocks []*pem.Block
	count := 0
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if count++; strings.HasSuffix(block.Type, kind) {
			blocks = append(blocks, block)
		}
	}
	switch {
	case count < strings.Count(text, "-----BEGIN "):
		return nil, errors.New("is PEM that is cut short or has lost its line breaks")
	case len(blocks) == 0:
		return nil, errors.New("has no PEM " + strings.ToLower(kind) + ": give its text, {file: PATH} or {env: NAME}")
	}
	return blocks, nil
}

func pemCertificates(text string) error {
	blocks, err := pemBlocks(text, "CERTIFICATE")
	for _, block := range blocks {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return errors.New("has a damaged certificate")
		}
	}
	return err
}

func pemKey(text string) error {
	blocks, err := pemBlocks(text, "PRIVATE KEY")
	switch {
	case err != nil:
		return err
	case blocks[0].Type == "ENCRYPTED PRIVATE KEY" || blocks[0].Headers["DEK-Info"] != "":
		return errors.New("has a passphrase, but the service needs an unencrypted key: remove it with `openssl pkey`")
	case blocks[0].Type == "OPENSSH PRIVATE KEY":
		return errors.New("is an SSH key, not a TLS key")
	}
	return nil
}
