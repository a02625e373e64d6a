package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/examples"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/stack"
)

// schemaFile is written next to the stack file. Editors then need no network, and check the file against this version of Drover.
const schemaFile = ".drover.schema.json"

func (a *app) initCommand() *cobra.Command {
	names := examples.Names()
	cmd := &cobra.Command{
		Use:   "init [EXAMPLE]",
		Short: "Write an example stack file to start from",
		Long: "Write an example stack file to start from. It also writes " + schemaFile + ", which editors use to check and complete the file.\n" +
			"The examples are " + strings.Join(names, ", ") + ". The default is single.",
		Example:   "  drover init\n  drover init k3s -f k3s.yaml",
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
			_, err := a.Out.Write(text)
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
		a.aimAtFile(*path)
		fmt.Fprintf(a.Err, "Wrote %s. Edit it, then run %s.\n", *path, a.aim("`drover up`"))
		return nil
	}
	return cmd
}
