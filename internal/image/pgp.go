package image

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// strongHashes are the hash algorithms that a signature on a checksum file may use.
var strongHashes = []crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512, crypto.SHA3_256, crypto.SHA3_512}

// signedText returns the part of a checksum file that the release's key has signed.
func (r release) signedText(file, detached []byte) ([]byte, error) {
	keys, err := readKey(r.key)
	if err != nil {
		return nil, err
	}
	// A detached signature may be binary or armored.
	var packets io.Reader = bytes.NewReader(detached)
	if r.signature == "" {
		block, _ := clearsign.Decode(file)
		if block == nil {
			return nil, errors.New("it is not signed")
		}
		file, packets = block.Bytes, block.ArmoredSignature.Body
	} else if block, err := armor.Decode(bytes.NewReader(detached)); err == nil {
		packets = block.Body
	}
	signature, err := io.ReadAll(packets)
	if err != nil {
		return nil, err
	}
	if err := verify(keys, file, signature); err != nil {
		return nil, err
	}
	return file, nil
}

func verify(keys openpgp.EntityList, text, signature []byte) error {
	if v3, ok := parseV3(signature); ok {
		return v3.verify(keys, text)
	}
	sig, _, err := openpgp.VerifyDetachedSignature(keys, bytes.NewReader(text), bytes.NewReader(signature), nil)
	switch {
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return fmt.Errorf("it is not signed by key %X", keys[0].PrimaryKey.Fingerprint)
	// The library returns these two errors only for a signature that matches the text. It also returns them when this computer's
	// clock is behind, so ignore them here and check the dates below.
	case err != nil && !errors.Is(err, pgperrors.ErrKeyExpired) && !errors.Is(err, pgperrors.ErrSignatureExpired):
		return err
	case !slices.Contains(strongHashes, sig.Hash):
		return fmt.Errorf("the signature uses %s, which is too weak", sig.Hash)
	case time.Now().After(sig.CreationTime) && sig.SigExpired(time.Now()):
		return errors.New("the signature has expired")
	}
	return checkKeyDate(keys.KeysByIdUsage(*sig.IssuerKeyId, packet.KeyFlagSign)[0], sig.CreationTime)
}

// checkKeyDate refuses a signature that was made after its key expired. An earlier signature stays valid, so that the images of an
// old release keep working after its key expires.
func checkKeyDate(key openpgp.Key, signed time.Time) error {
	primary, _ := key.Entity.PrimarySelfSignature()
	if key.Entity.PrimaryKey.KeyExpired(primary, signed) || key.PublicKey.KeyExpired(key.SelfSignature, signed) {
		return fmt.Errorf("key %X was not valid on %s, the date of the signature", key.PublicKey.Fingerprint, signed.UTC().Format(time.DateOnly))
	}
	return nil
}
