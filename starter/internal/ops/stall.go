package ops

import (
	"context"
	"errors"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/fault"
)

// stalledError means that the operation stopped waiting for a run that is still open.
type stalledError struct{ engine.Stall }

func (e stalledError) Error() string { return "the run cannot continue: " + e.Reason }

func stalled(stall engine.Stall) error {
	return fault.Permanent("%w", stalledError{stall}).Try("`drover cancel` ends that run. Then run this command again")
}

// awaitEndOrStall is awaitEnd, but fails with a stalledError if the run stalls first.
func (c connection) awaitEndOrStall(ctx context.Context, workflowID, runID string) error {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		if stall, err := c.AwaitStall(waiting, workflowID, runID, false); err == nil {
			stop(stalled(stall))
		}
	}()
	err := c.awaitEnd(waiting, workflowID, runID)
	if err != nil && waiting.Err() != nil {
		return context.Cause(waiting)
	}
	return err
}

// watchForStall returns an error when the operation should stop following a stalled run. It returns nil when the watching context ends.
// If the run only lacks a worker, it warns and keeps waiting, until Ctrl-C ends the command's context.
func (c connection) watchForStall(command, watching context.Context, workflowID, runID string) error {
	stall, err := c.AwaitStall(watching, workflowID, runID, false)
	if err == nil && !stall.Broken && command.Err() == nil {
		c.warn("the run is waiting: " + stall.Reason + ". `drover cancel` ends it")
		untilInterrupt, stop := context.WithCancel(watching)
		defer stop()
		defer context.AfterFunc(command, stop)()
		if stall, err = c.AwaitStall(untilInterrupt, workflowID, runID, true); err != nil {
			stall, err = c.AwaitStall(watching, workflowID, runID, false)
		}
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return stalled(stall)
}
