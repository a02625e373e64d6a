package starter

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

func inventoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inventory",
		Short: "Print the Ansible inventory",
		Long:  "Print the Ansible inventory, and put back the key files that it names. With no stack file, it has no variables or further groups.",
		Args:  cobra.NoArgs,
	}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	format := cmd.Flags().String("format", "", "ini, yaml or json (default: the stack file's)")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		chosen := stack.InventoryFormat(*format)
		if *asJSON {
			chosen = stack.JSON
		}
		if !slices.Contains([]stack.InventoryFormat{"", stack.INI, stack.YAML, stack.JSON}, chosen) {
			return fault.Permanent("--format takes ini, yaml or json, not %q", chosen)
		}
		home, err := engine.DefaultHome()
		if err != nil {
			return err
		}
		key := seal.NewKey()
		want, err := flags.wantedIfAny(key)
		if err != nil {
			return err
		}
		return flags.withExisting(cmd.Context(), func(s existing) error {
			want.Target, want.Inventory.Format = s.target, cmp.Or(chosen, want.Inventory.Format, stack.INI)
			roster, err := s.Roster(cmd.Context(), key)
			if err != nil {
				return err
			}
			text, err := roster.Inventory(want, key, home.StackDir(stackID(s.Record.Stack, s.target)))
			if err != nil {
				return err
			}
			_, err = os.Stdout.Write(text)
			return err
		})
	}
	return cmd
}

// hasFile reports whether a stack file is named or at hand.
func (f *stackFlags) hasFile() bool {
	_, err := os.Stat(stack.DefaultFile)
	return len(f.Files) > 0 || !errors.Is(err, fs.ErrNotExist)
}

// wantedIfAny compiles the stack file, or returns an empty spec if there is none.
func (f *stackFlags) wantedIfAny(key seal.Key) (*spec.Stack, error) {
	if !f.hasFile() {
		return spec.Locate(&stack.Stack{}), nil
	}
	s, err := stack.Load(f.Options)
	if err != nil {
		return nil, err
	}
	return compile.Stack(s, key), nil
}
