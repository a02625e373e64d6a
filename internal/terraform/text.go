// Package terraform turns Terraform variables (`drover convert`) and Terraform state (`drover import`) into a stack. It also prints
// a stack's addresses in the format of `terraform output`.
package terraform

import (
	"errors"
	"fmt"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/textfile"
)

// readText reads a file and returns its text in UTF-8. limit is the maximum size in MiB.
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
