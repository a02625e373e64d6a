package cli

import (
	"fmt"
	"strings"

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
		switch {
		case err != nil:
			return err
		case cancelled == "":
			fmt.Fprintf(a.Out, "Stack %s has no run in progress.\n", s.Name)
		case cancelled == "replace" || strings.HasPrefix(cancelled, "snapshot"): // only the user knows their arguments
			fmt.Fprintf(a.Out, "The run has stopped. Run the same %s command to continue it.\n", cancelled)
		default:
			fmt.Fprintln(a.Out, a.aim("The run has stopped. Run `drover "+cancelled+"` to continue it."))
		}
		return nil
	}
	return cmd
}
