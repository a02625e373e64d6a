package starter

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"go.temporal.io/api/serviceerror"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

func cancelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel", Short: "Stop the stack's run, and undo nothing", Args: cobra.NoArgs}
	flags := addStackFlags(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before cancelling another owner's run")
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
		if run.Owner != "" && run.Owner != owner() && !*yes {
			if err := confirm(ctx, fmt.Sprintf("this cancels %s, for the owner %s", run, run.Owner), "--yes"); err != nil {
				return err
			}
		}
		fmt.Fprintf(os.Stderr, "Cancelling %s.\n", run)
		// The run still has to release its lock.
		if err := l.Lend(id, envFor(spec.Locate(s).Target)); err != nil {
			return err
		}
		if err := l.requestCancel(ctx, id, run.id); err != nil {
			return err
		}
		err = l.awaitEndOrStall(ctx, id, run.id)
		if stall, ok := errors.AsType[stalledError](err); ok {
			fmt.Fprintf(os.Stderr, "The run cannot stop by itself: %s. Ending it by force.\n", stall.Reason)
			err = l.endByForce(ctx, id, run)
		}
		if err != nil {
			return err
		}
		fmt.Printf("The run has stopped. `drover %s` goes on from where it was.\n", run.Operation)
		return nil
	}
	return cmd
}

// requestCancel asks a workflow to stop, unless it has ended.
func (l link) requestCancel(ctx context.Context, workflowID, runID string) error {
	err := l.Client.CancelWorkflow(ctx, workflowID, runID)
	if _, ended := errors.AsType[*serviceerror.NotFound](err); ended {
		return nil
	}
	return err
}

// endByForce leaves the stack's lock behind. The next run on this engine takes that lock over at once.
func (l link) endByForce(ctx context.Context, workflowID string, run latestRun) error {
	// The ttl's timer would take the end of its removal for a failure, and try again.
	if run.Expiry {
		if err := l.requestCancel(ctx, workflows.ExpiryID(workflowID), ""); err != nil {
			return err
		}
	}
	return l.Terminate(ctx, workflowID, run.id, "drover cancel, by "+holder())
}
