package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel",
		Short: "Cancel the stack's current run",
		Long: "Cancel the stack's current run, and wait until it has stopped. Nothing is undone.\n" +
			"To continue later, run the cancelled command again. If the run belongs to another owner, this command asks first.",
		Args: noArguments,
	}
	source, options := addStackFlags(cmd), ops.Options{}
	addYesFlag(cmd, &options.AllowAll)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := stack.Locate(*source)
		if err != nil {
			return err
		}
		cancelled, err := ops.Cancel(cmd.Context(), s, a.interactive(options))
		if err == nil {
			fmt.Fprintln(a.Out, a.aim(cancelSentence(s.Name, cancelled)))
		}
		return err
	}
	return cmd
}

// cancelSentence says how to continue a cancelled command. It suggests a command line only if that takes no arguments:
// `drover stop` would stop every machine, although the run may have been for one.
func cancelSentence(stackName, command string) string {
	switch command {
	case "":
		return "Stack " + stackName + " has no run in progress."
	case "up", "down":
		return "The run has stopped. Run `drover " + command + "` to continue it."
	}
	return "The run has stopped. Run the same " + command + " command to continue it."
}
