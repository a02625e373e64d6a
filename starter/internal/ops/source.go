package ops

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/drover-vm/drover/stack"
)

// loadComplete is Load for a stack that will be built: every secret and file that it names must exist.
func loadComplete(source stack.Options) (*stack.Stack, error) {
	s, err := Load(source)
	if err != nil {
		return nil, err
	}
	return s, checkComplete(s)
}

// checkComplete fails unless every secret and file that the stack names exists.
func checkComplete(s *stack.Stack) error {
	// An image is needed only until it is in the pool. If it is needed and missing, the step that reads it fails.
	if missing := slices.DeleteFunc(slices.Clone(s.Missing), func(p stack.Problem) bool { return p.Image }); len(missing) > 0 {
		return missing
	}
	return nil
}

// locateHypervisor is stack.Locate for operations that do not need a stack's name.
func locateHypervisor(source stack.Options) (*stack.Stack, error) {
	s, err := stack.Locate(source)
	if errors.Is(err, stack.ErrNoName) {
		err = nil
	}
	return s, err
}

// hasFile reports whether the user has named a stack file, or the default one exists.
func hasFile(source stack.Options) bool {
	_, err := os.Stat(stack.DefaultFile)
	return len(source.Files) > 0 || !errors.Is(err, fs.ErrNotExist)
}

// ownFile reports whether there is a stack file, and it can be the named stack's. The default file of a folder may be another stack's.
func ownFile(source stack.Options, name string) bool {
	if !hasFile(source) || len(source.Files) > 0 {
		return hasFile(source)
	}
	source.Name = ""
	inFile, err := stack.Locate(source)
	return err != nil || inFile.Name == name
}
