package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) unlockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unlock",
		Short: "Remove the lock that a dead run left on the stack",
		Long: "Remove the lock that another engine holds on the stack. If that engine is dead, its lock expires by itself within two minutes.\n" +
			"If it is still running, its run stops at the next step.",
		Args: noArguments,
	}
	source := addStackFlags(cmd)
	var options ops.Options
	addYesFlag(cmd, &options.AllowAll)
	addWithoutFlag(cmd, source, &options.Without)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := stack.Locate(*source)
		if err != nil {
			return err
		}
		wasLocked, err := ops.Unlock(cmd.Context(), s, a.interactive(options))
		switch {
		case err != nil:
			return err
		case wasLocked:
			fmt.Fprintf(a.Out, "Stack %s is unlocked.\n", s.Name)
		default:
			fmt.Fprintf(a.Out, "Stack %s is not locked.\n", s.Name)
		}
		return nil
	}
	return cmd
}
