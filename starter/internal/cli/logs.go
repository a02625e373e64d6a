package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs MACHINE",
		Short: "Show the log of a machine's serial console",
		Long: "Show the log of a machine's serial console. The stack file's secrets are masked.\n" +
			"Without a stack file, Drover does not know those secrets, so it masks only the machine's outputs.",
		Example: "  drover logs web-0 --tail 20 --follow\n  drover logs web-0 --previous",
		Args:    needsMachine(cobra.ExactArgs(1)),
	}
	source := addStackFlags(cmd)
	cmd.ValidArgsFunction = completeMachine(source)
	var options ops.LogOptions
	cmd.Flags().BoolVar(&options.Follow, "follow", false, "keep showing new lines")
	cmd.Flags().IntVarP(&options.Tail, "tail", "n", 0, "start with only the last `N` lines (default all)")
	cmd.Flags().BoolVar(&options.Previous, "previous", false, "show the log of the failed machine that this one has replaced")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case options.Tail < 0:
			return fault.Permanent("--tail cannot be negative").Try("leave it out to see the whole log")
		case options.Follow && options.Previous:
			return fault.Permanent("the log of a replaced machine gets no new lines").Try("use either --previous or --follow")
		case !cmd.Flags().Changed("tail"):
			options.Tail = ops.AllLines
		}
		return ops.Logs(cmd.Context(), *source, args[0], options, func(text string) { fmt.Fprint(a.Out, text) })
	}
	return cmd
}
