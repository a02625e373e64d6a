package image

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/drover-vm/drover/test/check"
)

const year = 365 * 24 * time.Hour

// signer is a private key, and how and when it signs.
type signer struct {
	key  *openpgp.Entity
	hash crypto.Hash
	at   time.Time
	// lifetime is how long its signatures are valid, in seconds. 0 means forever.
	lifetime uint32
}

// newSigner makes a key that is three years old.
func newSigner(lifetime time.Duration) signer {
	created := time.Now().Add(-3 * year)
	key, err := openpgp.NewEntity("Test", "", "", &packet.Config{Time: func() time.Time { return created }, KeyLifetimeSecs: uint32(lifetime.Seconds())})
	if err != nil {
		panic(err)
	}
	return signer{key: key, hash: crypto.SHA512, at: created.Add(time.Hour)}
}

var publisher = sync.OnceValue(func() signer { return newSigner(0) })

func armored(t *testing.T, kind string, packets []byte) []byte {
	var text bytes.Buffer
	block, err := armor.Encode(&text, kind, nil)
	check.NoError(t, err)
	_, err = block.Write(packets)
	check.NoError(t, errors.Join(err, block.Close()))
	return text.Bytes()
}

func (s signer) public(t *testing.T) []byte {
	var packets bytes.Buffer
	check.NoError(t, s.key.Serialize(&packets))
	return armored(t, openpgp.PublicKeyType, packets.Bytes())
}

// sign builds the signature packet itself, because openpgp.DetachSign would refuse an expired key or a weak hash.
func (s signer) sign(t *testing.T, text string) []byte {
	signature := packet.Signature{
		Version: 4, PubKeyAlgo: packet.PubKeyAlgoRSA, Hash: s.hash, CreationTime: s.at,
		IssuerKeyId: &s.key.PrimaryKey.KeyId, SigLifetimeSecs: &s.lifetime,
	}
	digest := s.hash.New()
	digest.Write([]byte(text))
	check.NoError(t, signature.Sign(digest, s.key.PrivateKey, &packet.Config{NonDeterministicSignaturesViaNotation: new(false)}))
	var packets bytes.Buffer
	check.NoError(t, signature.Serialize(&packets))
	return packets.Bytes()
}

func (s signer) signV3(t *testing.T, text string) []byte {
	hashed := binary.BigEndian.AppendUint32([]byte{0}, uint32(s.at.Unix()))
	digest := s.hash.New()
	digest.Write(append([]byte(text), hashed...))
	value, err := rsa.SignPKCS1v15(nil, s.key.PrivateKey.PrivateKey.(*rsa.PrivateKey), s.hash, digest.Sum(nil))
	check.NoError(t, err)
	number, hashID := new(big.Int).SetBytes(value), map[crypto.Hash]byte{crypto.SHA1: 2, crypto.SHA512: 10}[s.hash]
	body := slices.Concat([]byte{3, 5}, hashed, binary.BigEndian.AppendUint64(nil, s.key.PrimaryKey.KeyId), []byte{1, hashID},
		digest.Sum(nil)[:2], binary.BigEndian.AppendUint16(nil, uint16(number.BitLen())), number.Bytes())
	var packets bytes.Buffer
	check.NoError(t, (&packet.OpaquePacket{Tag: 2, Contents: body}).Serialize(&packets))
	return packets.Bytes()
}

func (s signer) clearsign(t *testing.T, text string) []byte {
	var message bytes.Buffer
	plain, err := clearsign.Encode(&message, s.key.PrivateKey, nil)
	check.NoError(t, err)
	_, err = plain.Write([]byte(text))
	check.NoError(t, errors.Join(err, plain.Close()))
	return message.Bytes()
}

func TestBuiltInKeys(t *testing.T) {
	const ubuntu = "D2EB44626FDDC30B513D5BB71A5D6C4C7DB87C81"
	fingerprints := map[string]string{
		"ubuntu-22.04": ubuntu, "ubuntu-24.04": ubuntu, "ubuntu-26.04": ubuntu,
		"rocky-9":            "21CB256AE16FC54C6E652949702D426D350D275D",
		"rocky-10":           "FC226859C0860BF0DDB95B085B106C736FEDFC85",
		"alma-9":             "BF18AC2876178908D6E71267D36CB86CB86B3716",
		"alma-10":            "EE6DB7B98F5BF5EDD9DA0DE5DEE5C11CC2A1E572",
		"fedora-43":          "C6E7F081CF80E13146676E88829B606631645531",
		"fedora-44":          "36F612DCF27F7D1A48A835E4DBFCF71C6D9F90A6",
		"opensuse-leap-16.0": "AD485664E901B867051AB15F35A2F86E29B700A4",
	}
	manual, err := os.ReadFile("../../docs/images.md")
	check.NoError(t, err)
	for name, r := range catalog {
		if slices.Contains([]string{"debian-12", "debian-13", "opensuse-leap-15.6"}, name) {
			continue
		}
		keys, err := readKey(r.key)
		check.NoError(t, err)
		check.Equal(t, name+": the number of keys", len(keys), 1)
		key := keys[0].PrimaryKey
		check.Equal(t, name+": the fingerprint", fmt.Sprintf("%X", key.Fingerprint), fingerprints[name])
		check.Equal(t, name+": the number of keys that may sign", len(keys.KeysByIdUsage(key.KeyId, packet.KeyFlagSign)), 1)
		check.Equal(t, name+": the manual has the fingerprint", bytes.Contains(manual, []byte(fingerprints[name])), true)
	}
}

func TestOnlySignedChecksumsAreTrusted(t *testing.T) {
	s, otherSigner := newServer(t, nil), newSigner(0)
	for name, r := range mirror(t, s).catalog {
		if r.key == nil {
			continue
		}
		t.Run(name, func(t *testing.T) {
			f, source := mirror(t, s), Source{Location: name}
			line := func(content []byte) string { return sum(content) + "  " + r.image + "\n" }
			genuine := func() folder { return publish(t, publisher(), r, disk(1), line(disk(1))) }
			// refused checks that neither the server's image nor the cached one is used.
			refused := func(files folder, want string) {
				t.Helper()
				files[r.image] = disk(2)
				s.set(files.serve)
				_, err := f.fetch(t.Context(), source)
				check.PermanentWithRemedy(t, err, want)
				_, err = f.identify(t.Context(), source)
				check.PermanentWithRemedy(t, err, want)
			}
			s.set(genuine().serve)
			file, err := f.fetch(t.Context(), source)
			checkContent(t, file, err, disk(1))

			edited := genuine()
			edited[r.checksums] = bytes.ReplaceAll(edited[r.checksums], []byte(sum(disk(1))), []byte(sum(disk(2))))
			refused(edited, "does not have a valid signature")
			refused(publish(t, otherSigner, r, nil, line(disk(2))), "is not signed by key")
			refused(publish(t, publisher(), r, nil, sum(disk(2))+"  another-product.qcow2\n"), "has no checksum for")
			refused(folder{r.checksums: []byte("<html>Please log in")}, "answered with a web page")
			unsigned := folder{r.checksums: []byte(line(disk(2)))}
			if r.signature != "" {
				refused(unsigned, r.signature+" answered 404")
				unsigned[r.signature] = nil
				refused(unsigned, "does not have a valid signature")
				return
			}
			refused(unsigned, "it is not signed")
			signed := publisher().clearsign(t, "# nothing\n")
			refused(folder{r.checksums: fmt.Appendf(nil, "%s%s\n%[1]s", line(disk(2)), signed)}, "has no checksum for")
		})
	}
}

func TestSignatureDatesAndHashes(t *testing.T) {
	const text = "sums\n"
	expiring := newSigner(year)
	late, weak, ahead, brief := expiring, publisher(), publisher(), publisher()
	late.at, weak.hash, ahead.at, brief.lifetime = time.Now(), crypto.SHA1, time.Now().Add(time.Hour), 60
	for name, c := range map[string]struct {
		by        signer
		signature []byte
		want      string
	}{
		"before the key expired":            {expiring, expiring.sign(t, text), ""},
		"before the key expired, version 3": {expiring, expiring.signV3(t, text), ""},
		"after the key expired":             {late, late.sign(t, text), "was not valid on"},
		"after the key expired, version 3":  {late, late.signV3(t, text), "was not valid on"},
		"another text, by an expired key":   {expiring, expiring.sign(t, "other"), "verification"},
		"ahead of this computer's clock":    {ahead, ahead.sign(t, text), ""},
		"an expired signature":              {brief, brief.sign(t, text), "has expired"},
		"SHA-1":                             {weak, weak.sign(t, text), "too weak"},
		"SHA-1, version 3":                  {weak, weak.signV3(t, text), "too weak"},
	} {
		_, err := release{key: c.by.public(t), signature: "sig"}.signedText([]byte(text), c.signature)
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestVersion3SignaturesAgreeWithGnuPG(t *testing.T) {
	// One signature in 256 starts with a zero byte, which the packet leaves out.
	by, text := publisher(), "sums"
	whole := by.signV3(t, text)
	signature := whole
	for s, _ := parseV3(signature); len(s.value) == 256; s, _ = parseV3(signature) {
		text += "."
		signature = by.signV3(t, text)
	}
	keys := openpgp.EntityList{by.key}
	check.NoError(t, verify(keys, []byte(text), signature))
	var key bytes.Buffer
	check.NoError(t, by.key.Serialize(&key))
	pipe(t, []byte(text), fmt.Sprintf("gpgv --homedir . --keyring '%s' '%s' -", write(t, key.Bytes()), write(t, signature)))

	for length := range len(signature) {
		if verify(keys, []byte(text), signature[:length]) == nil {
			t.Errorf("the first %d bytes are accepted as the signature", length)
		}
	}
}
