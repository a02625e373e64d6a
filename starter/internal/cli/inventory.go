package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) inventoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inventory",
		Short: "Print the Ansible inventory",
		Long: "Print the Ansible inventory, and write the SSH key files that it refers to.\n" +
			"Without a stack file, the inventory has no variables and no extra groups.",
		Example: "  drover inventory --format yaml",
		Args:    noArguments,
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	format := cmd.Flags().String("format", "", "the `FORMAT`: ini, yaml or json (default: the one in the stack file)")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		chosen := stack.InventoryFormat(*format)
		if *asJSON {
			chosen = stack.JSON
		}
		if !slices.Contains([]stack.InventoryFormat{"", stack.INI, stack.YAML, stack.JSON}, chosen) {
			return fault.Permanent("--format takes ini, yaml or json, not %q", chosen)
		}
		text, err := ops.Inventory(cmd.Context(), *source, chosen)
		if err != nil {
			return err
		}
		_, err = a.Out.Write(text)
		return err
	}
	return cmd
}
