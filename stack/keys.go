package stack

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// userPublicKeys returns the keys in ~/.ssh/id_*.pub. It skips a key that it cannot read, because that is not a problem in the stack file.
func userPublicKeys() []string {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	dir := filepath.Join(home, ".ssh")
	entries, _ := os.ReadDir(dir)
	var keys []string
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, "id_") && strings.HasSuffix(name, ".pub") && !strings.HasSuffix(name, "-cert.pub") {
			keys = withKey(keys, readPublicKey(filepath.Join(dir, name)))
		}
	}
	return keys
}

// readPublicKey returns the key in a .pub file, or "".
func readPublicKey(path string) string {
	data, err := readFile(path)
	if err != nil {
		return ""
	}
	key, comment, _, _, err := ssh.ParseAuthorizedKey(data)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(keyLine(key) + " " + comment)
}

func keyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// withKey appends key, unless it is empty or already in the list. Comments are ignored when keys are compared.
func withKey(keys []string, key string) []string {
	if key == "" || slices.ContainsFunc(keys, func(k string) bool { return strings.Contains(k, strings.Fields(key)[1]) }) {
		return keys
	}
	return append(slices.Clip(keys), key)
}

// publicKeyOf returns the public key of the private key file that n (ssh.key) names, or "".
func (l *loader) publicKeyOf(n *node) string {
	if !n.valid() {
		return ""
	}
	path, data, err := l.readLocalFile(n)
	if isNotExist(err) {
		l.reportMissing(n, "there is no file "+path)
		return ""
	} else if err != nil {
		l.problem(n, "%s: %v", path, err)
		return ""
	}
	signer, err := ssh.ParsePrivateKey([]byte(data))
	if err == nil {
		return keyLine(signer.PublicKey())
	}
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		return keyLine(locked.PublicKey)
	}
	// The key is on a hardware token, or has a passphrase and is in the old format. Read its .pub file instead.
	key := readPublicKey(path + ".pub")
	if key == "" {
		l.problem(n, "%s is not a private key that Drover can read, and has no .pub file beside it", path)
	}
	return key
}
