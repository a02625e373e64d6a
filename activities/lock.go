package activities

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/record"
)

const (
	// LeaseTime is how long a stack stays locked after its holder last renewed the lock.
	LeaseTime = 2 * time.Minute
	// RenewalInterval is how often the holder renews it.
	RenewalInterval = LeaseTime / 3

	hostLeaseTime = 30 * time.Second
)

// LockStep is the input of Lock.
type LockStep struct {
	Operation string `json:"operation"`
	Step
}

// Lock takes the stack's lock, which keeps other engines away.
func (a *Activities) Lock(ctx context.Context, in LockStep) error {
	_, err := try(ctx, a, in.Run, "lock", func(t *attempt) (struct{}, error) {
		lock, err := a.toTake(ctx, t.stackLock(), in.Operation)
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, lock.TakeStack(ctx)
	})
	return err
}

// RenewLock extends the lock.
func (a *Activities) RenewLock(ctx context.Context, in Step) error {
	_, err := try(ctx, a, in.Run, "lock", func(t *attempt) (struct{}, error) { return struct{}{}, t.keepLock(ctx, LeaseTime) })
	return err
}

// KeepLock renews the lock again and again, until the budget is used. A step for each renewal would fill a long run's history.
func (a *Activities) KeepLock(ctx context.Context, in WaitStep) error {
	for until := time.Now().Add(in.Budget); time.Now().Before(until); {
		// Each round takes the run's state anew, and so the SSH agent of a command that has joined the run.
		_, err := try(ctx, a, in.Run, "renewal", func(t *attempt) (struct{}, error) {
			if err := t.keepLock(ctx, LeaseTime); err != nil {
				return struct{}{}, err
			}
			return struct{}{}, clock.Sleep(ctx, RenewalInterval)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Unlock releases the lock, if the run holds it.
func (a *Activities) Unlock(ctx context.Context, in Step) error {
	_, err := try(ctx, a, in.Run, "lock", func(t *attempt) (struct{}, error) {
		// An attempt that was cancelled may have left the host's lock too.
		return struct{}{}, errors.Join(t.hostLock().Release(ctx), t.stackLock().Release(ctx))
	})
	return err
}

// stackLock keeps other runs from changing the stack.
func (r *runState) stackLock() locks.Lock { return r.lock(r.Stack.Name, LeaseTime) }

// hostLock keeps other stacks from choosing subnets and names at the same time.
func (r *runState) hostLock() locks.Lock { return r.lock(record.HostLock, hostLeaseTime) }

// lock gives a lease the same ID in every step of the run, on any worker.
func (r *runState) lock(name string, term time.Duration) locks.Lock {
	id := uuid.NewSHA1(uuid.Nil, []byte(r.Workflow+"\x00"+r.ID+"\x00"+name)).String()
	return locks.Lock{Store: r.provider.Store, Name: name, Term: term, Lease: record.Lease{ID: id, Holder: r.Holder, Workflow: r.Workflow}}
}

// toTake adds what a new lease tells others: the operation, and the engine that runs it.
func (a *Activities) toTake(ctx context.Context, lock locks.Lock, operation string) (_ locks.Lock, err error) {
	lock.Lease.Operation = operation
	lock.Lease.Engine, err = a.engine.ID(ctx)
	return lock, err
}

// checkLock fails unless the lock has been this run's all along.
func (r *runState) checkLock(ctx context.Context) error { return r.keepLock(ctx, LeaseTime/4) }

// keepLock is checkLock, and renews the lock if it has less than margin left.
func (r *runState) keepLock(ctx context.Context, margin time.Duration) error {
	if err := r.stackLock().CheckAndRenew(ctx, margin); !errors.Is(err, locks.ErrLost) {
		return err
	}
	lost := Failure{Cause: "the run lost its lock on the stack, to `drover unlock` or while its engine was away", Remedy: "run the command again"}
	return temporal.NewNonRetryableApplicationError(lost.Cause, LockLost, nil, []Failure{lost})
}

// exclusively does work while no other stack of the hypervisor picks subnets or names. See locks.Lock.During for confirm.
func (a *Activities) exclusively(ctx context.Context, t *attempt, work func(confirm func() error) error) error {
	lock, err := a.toTake(ctx, t.hostLock(), "up")
	if err != nil {
		return err
	}
	return lock.WithLock(ctx, func(holder *record.Lease) { t.report(Status{Doing: "waiting for " + holder.String()}) }, work)
}
