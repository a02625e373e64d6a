package libvirt

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"
)

const (
	// maxUncompressed is the size up to which a record stays readable in `virsh secret-dumpxml`. Larger records are
	// compressed, because libvirt's protocol limits a string to 4 MiB.
	maxUncompressed = 256 << 10
	packedPrefix    = "gzip:"
)

// pack encodes a document for a secret's description. It compresses large documents, and leaves the others unchanged.
func pack(text string) string {
	if len(text) <= maxUncompressed {
		return text
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // writing to a buffer never fails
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
