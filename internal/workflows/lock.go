package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/internal/activities"
)

// RenewalStep is the name of the step and the timer that keep the lock.
const RenewalStep = "renew the lock"

const renewalInterval = activities.LeaseTime / 3

// locked does work while the run holds the stack's lock, and releases it however the work ends.
func locked(ctx workflow.Context, operation string, work func(workflow.Context) error) error {
	in := thisRun(ctx)
	err := do(ctx, step{name: "lock", attempts: brief}, steps.Lock, activities.LockStep{Operation: operation, Step: in})
	if err == nil {
		err = renewing(ctx, work)
	}
	// Lock may have taken effect though it did not report.
	cleanup, _ := workflow.NewDisconnectedContext(ctx)
	if err != nil {
		// A lock that stays behind lapses, and yields to this engine's next run at once.
		_ = do(cleanup, step{name: "unlock", attempts: 3}, steps.Unlock, in)
		return err
	}
	return do(cleanup, step{name: "unlock"}, steps.Unlock, in)
}

// renewing does work while it keeps the lock alive, and cancels the work if the lock is lost.
func renewing(ctx workflow.Context, work func(workflow.Context) error) error {
	held, stop := workflow.WithCancel(ctx)
	var lost error
	renewer := workflow.NewWaitGroup(ctx)
	renewer.Go(held, func(ctx workflow.Context) {
		for workflow.NewTimerWithOptions(ctx, renewalInterval, workflow.TimerOptions{Summary: RenewalStep}).Get(ctx, nil) == nil {
			if err := do(ctx, step{name: RenewalStep}, steps.RenewLock, thisRun(ctx)); IsType(err, activities.LockLost) {
				lost = err
				stop()
			}
		}
	})
	err := work(held)
	stop()
	renewer.Wait(ctx)
	if lost != nil {
		return lost
	}
	return err
}
