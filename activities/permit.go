package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/locks"
)

// permit returns the lease that a repair loses when a command wants the stack's lock. Only the holder of that lock takes it,
// so its term is zero: any older permit is left over from a crash.
func (r *runState) permit() locks.Lock { return r.lock(locks.PermitName(r.Stack.Name), 0) }

// checkPermit fails if the repair must give way. The steps of all machines share one read in each interval.
func (r *runState) checkPermit(ctx context.Context) error {
	if seen := r.permitSeen.Load(); seen != nil && time.Since(*seen) < locks.PermitInterval/2 {
		return nil
	}
	switch err := r.permit().Check(ctx); {
	case errors.Is(err, locks.ErrLost):
		return lockLost(Failure{Cause: "a command is waiting for the stack's lock"})
	case err != nil:
		return err
	}
	r.permitSeen.Store(new(time.Now()))
	return nil
}

// whilePermitted returns a context for a wait. In a repair, it ends as soon as the permit is gone, and gaveWay then returns the error to report.
func (r *runState) whilePermitted(ctx context.Context) (_ context.Context, gaveWay func() error) {
	if r.Repair == nil {
		return ctx, func() error { return nil }
	}
	ctx, stop := context.WithCancel(ctx)
	result := make(chan error, 1)
	go func() {
		defer close(result)
		defer stop()
		for clock.Sleep(ctx, locks.PermitInterval) == nil {
			if lost, ok := errors.AsType[*temporal.ApplicationError](r.checkPermit(ctx)); ok {
				result <- lost
				return
			}
		}
	}()
	return ctx, func() error {
		stop()
		return <-result
	}
}
