package cli

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/textfile"
	"github.com/drover-vm/drover/stack"
)

const standardOutput = "-"

// outputFlags say where a command writes its stack file.
type outputFlags struct {
	path  string
	force bool
}

func addOutputFlags(cmd *cobra.Command) *outputFlags {
	f := &outputFlags{}
	cmd.Flags().StringVarP(&f.path, "output", "o", stack.DefaultFile, "the stack `FILE` to write, or - for stdout")
	cmd.Flags().BoolVar(&f.force, "force", false, "overwrite the stack file if it exists")
	return f
}

// write writes the stack file, and overwrites one only with --force.
// If the file already has this text, that is not an error, so the command can be run again.
func (f *outputFlags) write(stdout io.Writer, text []byte) error {
	switch {
	case f.path == standardOutput:
		_, err := stdout.Write(text)
		return err
	case f.force:
		return os.WriteFile(f.path, text, 0o644)
	}
	err := createFile(f.path, text)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if old, _ := textfile.ReadSettings(f.path); bytes.Equal(old, text) {
		return nil
	}
	return fault.Permanent("%s already exists", f.path).Try("name another file with -o, or overwrite this one with --force")
}

// createFile writes a file that must not exist.
func createFile(path string, text []byte) error { return createWithMode(path, text, 0o644) }

func createWithMode(path string, text []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}
