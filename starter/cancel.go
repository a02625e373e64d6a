package starter

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"go.temporal.io/api/serviceerror"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

func cancelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel", Short: "Stop the stack's run, and undo nothing", Args: cobra.NoArgs}
	flags := addStackFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		s, err := stack.Locate(flags.Options)
		if err != nil {
			return err
		}
		l, err := connect(ctx, os.Stderr)
		if err != nil {
			return err
		}
		defer l.Close()
		id := l.workflowID(spec.Locate(s))
		run, err := l.latest(ctx, id)
		if err != nil {
			return err
		}
		if !run.open {
			fmt.Printf("Stack %s has no run in progress.\n", s.Name)
			return nil
		}
		fmt.Fprintf(os.Stderr, "Cancelling %s.\n", run)
		// The run still has to release its lock.
		if err := l.Lend(id, envFor(spec.Locate(s).Target)); err != nil {
			return err
		}
		err = l.Client.CancelWorkflow(ctx, id, run.id)
		if _, over := errors.AsType[*serviceerror.NotFound](err); err != nil && !over {
			return err
		}
		if err := l.awaitEnd(ctx, id, run.id); err != nil {
			return err
		}
		fmt.Printf("The run has stopped. `drover %s` goes on from where it was.\n", run.Operation)
		return nil
	}
	return cmd
}
