package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
)

// RenewalStep is the name of the step and the timer that keep the lock.
const RenewalStep = "renew the lock"

const (
	// A run renews its lock in a step each time, for its first singleRenewals. After that, one step keeps the lock for keepBudget.
	// That one is slower to cancel, which a short run would notice.
	singleRenewals = 15
	keepBudget     = 12 * time.Hour
)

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
	if round >= singleRenewals && keepLockInOne.applies(ctx) {
		return do(ctx, step{name: RenewalStep}, steps.KeepLock, activities.WaitStep{Budget: keepBudget, Step: thisRun(ctx)})
	}
	return do(ctx, step{name: RenewalStep}, steps.RenewLock, thisRun(ctx))
}
