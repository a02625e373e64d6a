// Package terraform reads what Terraform's users have, their variables and their state, and describes it as a stack.
package terraform

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drover-vm/drover/internal/fault"
)

// readText returns a file of up to limit MiB as UTF-8 with LF line ends. Each byte that is not text becomes U+FFFD.
func readText(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)<<20+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if len(data) > limit<<20 {
		return nil, fault.Permanent("%s: the file is larger than the limit of %d MiB", path, limit)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, fault.Permanent("%s: the file is binary, UTF-32, or UTF-16 with no byte-order mark", path).Try("save it as UTF-8")
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), nil
}
