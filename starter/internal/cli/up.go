package cli

import (
	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) upCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Create or update the stack, and wait until every machine is ready",
		Long: "Create or update the stack so that it matches its file, wait until every machine is ready, and write the Ansible inventory.\n" +
			"It shows the plan and asks before it runs commands on a machine in service, restarts a machine or destroys data.\n\n" +
			"Ctrl-C cancels the run. If the terminal is closed, the run continues. After any interruption, run the same command to finish the job.",
		Example: "  drover up\n  drover up --allow run --verbose\n  drover up --set groups.web.count=5\n  drover up -f stack.yaml -f prod.yaml --allow restart",
		Args:    noArguments,
	}
	flags := addApplyFlags(cmd)
	flags.addChangeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.apply(cmd.Context(), flags, ops.Up) }
	return cmd
}
