// Package terraform turns Terraform variables (`drover convert`) and Terraform state (`drover import`) into a stack. It also prints
// a stack's addresses in the format of `terraform output`.
package terraform

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/textfile"
	"github.com/drover-vm/drover/stack"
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

// load validates and loads a stack file that is not on disk yet. Its problems are reported under name, the path that it will have.
func load(text []byte, name string) (*stack.Stack, error) {
	dir, err := os.MkdirTemp("", "drover")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, stack.DefaultFile)
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return nil, err
	}
	s, err := stack.Load(stack.Options{Files: []string{path}})
	problems, _ := errors.AsType[stack.Problems](err)
	for i := range problems {
		if problems[i].File == path {
			problems[i].File = name
		}
	}
	return s, err
}
