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
		Args: cobra.NoArgs,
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
		default:
			fmt.Fprintf(a.Out, "The run has stopped. Run `drover %s` to continue it.\n", cancelled)
		}
		return nil
	}
	return cmd
}
