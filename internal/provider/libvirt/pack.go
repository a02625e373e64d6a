package libvirt

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"
)

const (
	// longestPlain keeps everyday records legible in `virsh secret-dumpxml`. Longer ones are
	// compressed, since libvirt's protocol carries no text beyond 4 MiB.
	longestPlain = 256 << 10
	packedPrefix = "gzip:"
)

// pack returns a document as a secret's description holds it.
func pack(text string) string {
	if len(text) <= longestPlain {
		return text
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a buffer never fails
	_ = w.Close()
	return packedPrefix + base64.StdEncoding.EncodeToString(packed.Bytes())
}

func unpack(description string) (string, error) {
	encoded, packed := strings.CutPrefix(description, packedPrefix)
	if !packed {
		return description, nil
	}
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	return string(text), err
}
