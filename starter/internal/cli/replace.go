package cli

import (
	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) replaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace MACHINE|GROUP...",
		Short: "Recreate machines, one of a group at a time",
		Long: "Recreate machines from the stack file. Each machine keeps its address, its MAC and its extra disks.\n" +
			"It is taken out of its load balancers until its probes pass.\n\n" +
			"The replacement stops at the first failure. Run the same command to continue: it skips the machines that are done.",
		Example: "  drover replace web-0\n  drover replace web --max-unavailable 2 --yes",
		Args:    cobra.MinimumNArgs(1),
	}
	flags := addApplyFlags(cmd)
	flags.addChangeFlags(cmd)
	cmd.ValidArgsFunction = completeMachinesAndGroups(flags.source)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		flags.options.Replace = args
		return a.apply(cmd.Context(), flags, ops.Replace)
	}
	return cmd
}
