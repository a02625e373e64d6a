package record

import (
	"crypto/ecdh"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/pem"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/seal"
)

// Secret is 32 random bytes that are stored next to a stack's record. All of the stack's keys are derived from it.
type Secret seal.Key

// NewSecret returns a random secret.
func NewSecret() Secret { return Secret(seal.NewKey()) }

// Lost reports whether this is the zero Secret, which a provider returns for a record that has lost its secret.
func (s Secret) Lost() bool { return s == Secret{} }

// Check returns the KeyCheck for a record with this secret.
func (s Secret) Check() string { return hex.EncodeToString(seal.Key(s).Derive("check", "")[:8]) }

// Fits reports whether this is the record's secret. A record with no KeyCheck accepts any.
func (s Secret) Fits(rec *Record) bool {
	return !s.Lost() && (rec.KeyCheck == "" || rec.KeyCheck == s.Check())
}

// LoginKey is the key with which Drover logs in to every machine of the stack.
func (s Secret) LoginKey() KeyPair { return s.keyPair("login", "") }

// HostKey is a machine's SSH host key. It depends on the UUID, so a replacement gets a new key.
func (s Secret) HostKey(m *Machine) KeyPair { return s.keyPair("host", m.UUID) }

// SeedHostKey is the host key in a machine's seed.
func (s Secret) SeedHostKey(m *Machine) KeyPair {
	if m.BootHostKey {
		return s.keyPair("boot host", m.UUID)
	}
	return s.HostKey(m)
}

// TunnelKey is the WireGuard key of a host's gateway. It stays when the gateway is replaced, so the others still know it.
func (s Secret) TunnelKey(host string) *ecdh.PrivateKey {
	return must(ecdh.X25519().NewPrivateKey(seal.Key(s).Derive("tunnel", host)))
}

// Generate returns the value of {generate: NAME}: 128 bits, as 32 hexadecimal digits.
func (s Secret) Generate(name string) string {
	return hex.EncodeToString(seal.Key(s).Derive("generate", name)[:16])
}

// Fingerprint returns a keyed hash of text. Without the secret, nobody can use it to guess the text.
func (s Secret) Fingerprint(text string) string {
	return hex.EncodeToString(seal.Key(s).Derive("fingerprint", text)[:8])
}

// OutputFingerprint returns the fingerprint of an output's value.
func (s Secret) OutputFingerprint(value string) string { return s.Fingerprint("output " + value) }

func (s Secret) keyPair(purpose, of string) KeyPair {
	return KeyPair{ed25519.NewKeyFromSeed(seal.Key(s).Derive(purpose, of))}
}

// KeyPair is an Ed25519 key.
type KeyPair struct{ private ed25519.PrivateKey }

// Signer returns the key for x/crypto/ssh.
func (k KeyPair) Signer() ssh.Signer { return must(ssh.NewSignerFromKey(k.private)) }

// Public returns the key as a line of authorized_keys.
func (k KeyPair) Public() string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.Signer().PublicKey())))
}

// Private returns the key as OpenSSH stores it.
func (k KeyPair) Private() string {
	return string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(k.private, "drover"))))
}

// must panics on an error. It is used for calls that fail only if the key's type or length is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
