// Package seal keeps secrets out of workflow history: the CLI encrypts (seals) them, and only activities decrypt (open) them.
package seal

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/drover-vm/drover/internal/fault"
)

const boxVersion = 1

// Key seals and opens boxes.
type Key [32]byte

// NewKey returns a random key.
func NewKey() Key {
	var k Key
	_, _ = rand.Read(k[:]) // never fails
	return k
}

// ParseKey reads a key as Encode writes it: 32 bytes in base64.
func ParseKey(text string) (Key, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(raw) != len(Key{}) {
		return Key{}, fault.Permanent("a seal key is 32 bytes in base64").Try("make one with: openssl rand -base64 32")
	}
	return Key(raw), nil
}

// Encode returns the key as text.
func (k Key) Encode() string { return base64.StdEncoding.EncodeToString(k[:]) }

// Derive returns 32 bytes that depend on the key, the purpose and the text, and reveal none of them.
func (k Key) Derive(purpose, text string) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(purpose + "\x00" + text))
	return mac.Sum(nil)
}

func (k Key) aead() cipher.AEAD {
	aead, err := chacha20poly1305.NewX(k.Derive("cipher", ""))
	if err != nil {
		panic(err) // only a key of the wrong length fails
	}
	return aead
}

// Class says where a sealed text must be hidden after it is decrypted.
type Class string

const (
	// Secret text is masked by `render`, and removed from every log and error.
	Secret Class = "secret"
	// Content is masked by `render`, and its longer lines are removed from logs and errors.
	Content Class = "content"
	// Code is the user's own commands and configuration, which `render` shows.
	Code Class = "code"
	// Local is the absolute path of a file or a folder. It stands for that file's content, which a run reads while it sends it.
	Local Class = "local"
)

// Ref names a text in a Box. The empty Ref stands for the empty text.
type Ref string

// Class returns the class that the text was sealed with.
func (r Ref) Class() Class {
	class, _, _ := strings.Cut(string(r), ":")
	return Class(class)
}

// Box holds sealed texts. A repeated text is stored once. Sealing is deterministic: the same key and texts give the same box.
type Box struct {
	Version int            `json:"version"`
	Items   map[Ref][]byte `json:"items,omitempty"`
}

// NewBox returns an empty box.
func NewBox() Box { return Box{Version: boxVersion, Items: map[Ref][]byte{}} }

// Put seals text into the box.
func (b Box) Put(k Key, class Class, text string) Ref {
	if text == "" {
		return ""
	}
	// The nonce is derived from the class and the text, so it is reused only for an identical message, which is safe.
	nonce := k.Derive("nonce/"+string(class), text)[:chacha20poly1305.NonceSizeX]
	ref := Ref(string(class) + ":" + hex.EncodeToString(nonce[:8]))
	if _, exists := b.Items[ref]; !exists {
		b.Items[ref] = k.aead().Seal(nonce, nonce, []byte(text), []byte(ref))
	}
	return ref
}

// Open returns every text in the box.
func (b Box) Open(k Key) (Texts, error) {
	if b.Version != boxVersion {
		return nil, fault.Permanent("the run's secrets are sealed in format %d, and this Drover reads format %d", b.Version, boxVersion).
			Try("run the same version of Drover on the command line and on every worker")
	}
	const n = chacha20poly1305.NonceSizeX
	aead, texts := k.aead(), Texts{}
	for ref, item := range b.Items {
		if len(item) < n {
			return nil, fault.Permanent("the sealed text %s is truncated", ref)
		}
		text, err := aead.Open(nil, item[:n], item[n:], []byte(ref))
		if err != nil {
			return nil, fault.Permanent("the run's secrets were sealed with another key").
				Try("give the command line and every worker the same DROVER_SEAL_KEY")
		}
		texts[ref] = string(text)
	}
	return texts, nil
}
