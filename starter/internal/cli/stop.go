package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) powerCommands() []*cobra.Command {
	return []*cobra.Command{a.stopCommand(), a.startCommand()}
}

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Shut the stack's machines down",
		Long:  "Shut the stack's machines down, in the reverse of the order that `after` gives. `drover start` starts them again.",
		Args:  cobra.NoArgs,
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	var options ops.Options
	addShutdownFlags(cmd, &options.Options, 5*time.Minute)
	addYesFlag(cmd, &options.AllowAll)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := stack.Locate(*source)
		if err != nil {
			return err
		}
		outcome, err := ops.Stop(cmd.Context(), s, a.interactive(options))
		if err != nil {
			return err
		}
		return a.printOutcome(outcome, *asJSON, fmt.Sprintf("Stack %s is stopped.", s.Name))
	}
	return cmd
}
