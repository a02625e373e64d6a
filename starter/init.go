package starter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/examples"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/stack"
)

// schemaFile lies beside the stack file, so that editors need no network and check what this Drover takes.
const schemaFile = ".drover.schema.json"

func initCommand() *cobra.Command {
	names := examples.Names()
	cmd := &cobra.Command{
		Use:   "init [EXAMPLE]",
		Short: "Write a starting stack file",
		Long: "Write a starting stack file, and beside it " + schemaFile + ", with which editors check and complete it.\n" +
			"The examples are " + strings.Join(names, ", ") + "; the default is single.",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: names,
	}
	path := cmd.Flags().StringP("file", "f", stack.DefaultFile, "the `FILE` to write, or - for stdout")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		text, err := examples.Read(append(args, "single")[0])
		if err != nil {
			return err
		}
		if *path == standardOutput {
			_, err := os.Stdout.Write(text)
			return err
		}
		err = createFile(*path, fmt.Appendf(nil, "# yaml-language-server: $schema=./%s\n%s", schemaFile, text))
		if errors.Is(err, fs.ErrExist) {
			return fault.Permanent("%s already exists", *path).Try("name another file with -f")
		}
		if err != nil {
			return err
		}
		if err := createFile(filepath.Join(filepath.Dir(*path), schemaFile), stack.Schema()); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		fmt.Fprintf(os.Stderr, "Wrote %s. Edit it, then run `drover up`.\n", *path)
		return nil
	}
	return cmd
}
