package cli

import (
	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) startCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Start the stack's machines, and wait until they are ready",
		Long:  "Start the stack's machines in the order that `after` gives, and wait until they are ready.",
		Args:  cobra.NoArgs,
	}
	flags := addApplyFlags(cmd)
	addYesFlag(cmd, &flags.options.AllowAll)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.apply(cmd.Context(), flags, ops.Start) }
	return cmd
}
