package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
)

// RenewalStep is the name of the step and the timer that renew the lock.
const RenewalStep = "renew the lock"

const lockStep = "lock"

const (
	// For the first singleRenewals, each renewal of the lock is a step. After that, one step keeps renewing it for keepBudget, which keeps
	// the history short. That step is slower to cancel, so short runs do not use it.
	singleRenewals = 15
	keepBudget     = 12 * time.Hour
)

// withLock takes the stack's lock, calls work, and releases the lock even if work fails or is cancelled.
func withLock(ctx workflow.Context, operation string, work func(workflow.Context) error) error {
	in := thisRun(ctx)
	err := do(ctx, step{name: lockStep, attempts: fewAttempts}, steps.Lock, activities.LockStep{Operation: operation, Step: in})
	if err == nil {
		err = withRenewal(ctx, work)
	}
	// Unlock even if Lock failed, since it may have taken the lock without reporting that.
	cleanup, _ := workflow.NewDisconnectedContext(ctx)
	if err != nil {
		// If this fails, the lock expires by itself, and this engine's next run can take it over at once.
		_ = do(cleanup, step{name: "unlock", attempts: 3}, steps.Unlock, in)
		return err
	}
	return do(cleanup, step{name: "unlock"}, steps.Unlock, in)
}

// withRenewal calls work, and renews the lock meanwhile. It cancels the work if the lock is lost.
func withRenewal(ctx workflow.Context, work func(workflow.Context) error) error {
	held, stop := workflow.WithCancel(ctx)
	var lost error
	renewer := workflow.NewWaitGroup(ctx)
	renewer.Go(held, func(ctx workflow.Context) {
		for round := 0; workflow.NewTimerWithOptions(ctx, activities.RenewalInterval, workflow.TimerOptions{Summary: RenewalStep}).Get(ctx, nil) == nil; round++ {
			if err := renew(ctx, round); IsType(err, activities.LockLost) {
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

func renew(ctx workflow.Context, round int) error {
	if round >= singleRenewals && renewInOneStep.applies(ctx) {
		return do(ctx, step{name: RenewalStep}, steps.KeepLock, activities.WaitStep{Budget: keepBudget, Step: thisRun(ctx)})
	}
	return do(ctx, step{name: RenewalStep}, steps.RenewLock, thisRun(ctx))
}
