package cli

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// stopTimeout is how long `stop` and `restart` wait for each guest to shut down, by default.
const stopTimeout = 5 * time.Minute

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop [MACHINE|GROUP...]",
		Short: "Shut machines down, or the whole stack",
		Long: "Shut machines down, in the reverse of the order that `after` gives. With no argument, it stops the whole stack.\n" +
			"`drover status` then shows them as stopped on purpose, and `drover start` starts them again.",
		Example: "  drover stop\n  drover stop web-1\n  drover stop db --force --timeout 0   # cut the power at once",
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	var options ops.Options
	addShutdownFlags(cmd, &options.Options, stopTimeout)
	addYesFlag(cmd, &options.AllowAll)
	addWithoutFlag(cmd, source, &options.Without)
	cmd.ValidArgsFunction = completeMachinesAndGroups(source)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := stack.Locate(*source)
		if err != nil {
			return err
		}
		options.Machines = args
		outcome, err := ops.Stop(cmd.Context(), s, a.interactive(options))
		if err != nil {
			return err
		}
		return a.printOutcome(outcome, *asJSON, powerSentence(s.Name, args, "stopped"))
	}
	return cmd
}

// powerSentence says that the named machines and groups, or else the whole stack, are in a state: "web-0 and db are stopped."
func powerSentence(stackName string, names []string, state string) string {
	if len(names) == 0 {
		return fmt.Sprintf("Stack %s is %s.", stackName, state)
	}
	return fmt.Sprintf("%s %s %s.", english.WordSeries(names, "and"), english.PluralWord(len(names), "is", "are"), state)
}
