// Package terraform reads what Terraform's users have, their variables and their state, and describes it as a stack.
package terraform

import (
	"errors"
	"fmt"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/textfile"
)

// readText returns the text of a file of up to limit MiB.
func readText(path string, limit int) ([]byte, error) {
	data, err := textfile.ReadBytes(path, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	text, err := textfile.Decode(data)
	if invalid, ok := errors.AsType[*textfile.NotUTF8Error](err); ok {
		path = fmt.Sprintf("%s:%d", path, invalid.Line)
	}
	if err != nil {
		return nil, fault.Permanent("%s: %w", path, err)
	}
	return []byte(text), nil
}
