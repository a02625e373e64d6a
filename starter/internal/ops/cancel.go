package ops

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/serviceerror"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// Cancel stops a stack's run, and waits until it has ended. It returns that run's command, such as "up", or "" if no run was in progress.
// It asks for consent before it cancels another owner's run.
func Cancel(ctx context.Context, s *stack.Stack, options Options) (command string, err error) {
	c, err := connect(ctx, &reporter{report: options.Report}, options.Drover)
	if err != nil {
		return "", err
	}
	defer c.Close()
	located := spec.Locate(s)
	id, run, err := c.latestOf(ctx, located)
	if err != nil || !run.open {
		return "", err
	}
	if run.Owner != "" && run.Owner != Owner() && !options.AllowAll {
		if err := options.Ask(ctx, Question{Effect: fmt.Sprintf("this cancels %s, for the owner %s", run, run.Owner)}); err != nil {
			return "", err
		}
	}
	c.notice("Cancelling %s.", run)
	// The run needs the user's credentials to release its lock.
	if err := c.SaveEnv(id, envFor(located.Target)); err != nil {
		return "", err
	}
	if err := c.requestCancel(ctx, id, run.id); err != nil {
		return "", err
	}
	err = c.awaitEndOrStall(ctx, id, run.id)
	if stall, ok := errors.AsType[stalledError](err); ok {
		c.notice("The run cannot stop by itself: %s. Ending it by force.", stall.Reason)
		err = c.endByForce(ctx, id, run)
	}
	return run.Operation, err
}

// requestCancel asks a workflow to stop, unless it has ended.
func (c connection) requestCancel(ctx context.Context, workflowID, runID string) error {
	err := c.Client.CancelWorkflow(ctx, workflowID, runID)
	if _, ended := errors.AsType[*serviceerror.NotFound](err); ended {
		return nil
	}
	return err
}

// endByForce terminates a run, which leaves the stack locked. The next run on this engine takes that lock over at once.
func (c connection) endByForce(ctx context.Context, workflowID string, run latestRun) error {
	// Cancel the ttl's timer first. Otherwise it would treat the terminated removal as a failure, and retry it.
	if run.Expiry {
		if err := c.requestCancel(ctx, workflows.ExpiryID(workflowID), ""); err != nil {
			return err
		}
	}
	return c.Terminate(ctx, workflowID, run.id, "drover cancel, by "+Holder())
}
