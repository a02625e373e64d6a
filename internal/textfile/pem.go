package textfile

import (
	"bytes"
	"os"
)

// ReadPEM reads a file of certificates or keys. It removes any byte-order mark, which would hide the first block from encoding/pem.
// It does not use Decode, because the comments between the blocks may be in any encoding.
func ReadPEM(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}
