package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) inspectCommands() []*cobra.Command {
	return []*cobra.Command{a.statusCommand(), a.listCommand(), a.logsCommand()}
}

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs MACHINE",
		Short: "Show the log of a machine's serial console",
		Long: "Show the log of a machine's serial console. The stack file's secrets are masked.\n" +
			"Without a stack file, Drover does not know the secrets, so nothing is masked.",
		Example: "  drover logs web-0 --follow",
		Args:    needsMachine(cobra.ExactArgs(1)),
	}
	source := addStackFlags(cmd)
	cmd.ValidArgsFunction = completeMachine(source)
	follow := cmd.Flags().Bool("follow", false, "keep showing new lines")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return ops.Logs(cmd.Context(), *source, args[0], *follow, func(text string) { fmt.Fprint(a.Out, text) })
	}
	return cmd
}
