package starter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/examples"
	"github.com/drover-vm/drover/internal/fault"
)

func initCommand() *cobra.Command {
	names := examples.Names()
	cmd := &cobra.Command{
		Use:       "init [EXAMPLE]",
		Short:     "Write a starting stack file",
		Long:      "Write a starting stack file. The examples are " + strings.Join(names, ", ") + "; the default is single.",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: names,
	}
	path := cmd.Flags().StringP("file", "f", "stack.yaml", "the `FILE` to write, or - for stdout")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		name := append(args, "single")[0]
		if !slices.Contains(names, name) {
			return fault.Permanent("there is no example %q", name).Try("choose one of %s", strings.Join(names, ", "))
		}
		text, err := examples.Read(name)
		if err != nil {
			return err
		}
		if *path == "-" {
			_, err := os.Stdout.Write(text)
			return err
		}
		err = createFile(*path, text)
		if errors.Is(err, fs.ErrExist) {
			return fault.Permanent("%s already exists", *path).Try("name another file with -f")
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Wrote %s. Edit it, then run `drover up`.\n", *path)
		return nil
	}
	return cmd
}
