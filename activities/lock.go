package activities

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

const (
	// LeaseTime is how long a stack stays locked after its holder last renewed the lock.
	LeaseTime = 2 * time.Minute
	// RenewalInterval is how often the holder renews it.
	RenewalInterval = LeaseTime / 3

	hostLock      = record.HostLock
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
		lock, err := a.lock(ctx, t.runState, t.Stack.Name, in.Operation, LeaseTime)
		if err != nil {
			return struct{}{}, err
		}
		holder, err := lock.Take(ctx)
		if holder != nil {
			err = fault.Permanent("stack %s is locked by %s", t.Stack.Name, holder).
				Try("wait for that run. If it is dead, its lock lapses in %s, or `drover unlock` removes it now", time.Until(holder.Expires).Round(time.Second))
		}
		return struct{}{}, err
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
		return struct{}{}, errors.Join(t.provider.Release(ctx, hostLock, t.leaseID(hostLock)), t.provider.Release(ctx, t.Stack.Name, t.leaseID(t.Stack.Name)))
	})
	return err
}

func (r *runState) leaseID(name string) string {
	return uuid.NewSHA1(uuid.Nil, []byte(r.Workflow+"\x00"+r.ID+"\x00"+name)).String()
}

// lock returns the run's claim to the lock with that name.
func (a *Activities) lock(ctx context.Context, r *runState, name, operation string, term time.Duration) (locks.Lock, error) {
	engine, err := a.engine.ID(ctx)
	lease := record.Lease{ID: r.leaseID(name), Holder: r.Holder, Operation: operation, Engine: engine, Workflow: r.Workflow}
	return locks.Lock{Store: r.provider, Name: name, Lease: lease, Term: term}, err
}

// checkLock fails unless the lock has been this run's all along.
func (r *runState) checkLock(ctx context.Context) error { return r.keepLock(ctx, LeaseTime/4) }

// keepLock is checkLock, and renews the lock if it has less than margin left.
func (r *runState) keepLock(ctx context.Context, margin time.Duration) error {
	lease, err := r.provider.Lease(ctx, r.Stack.Name)
	if err != nil {
		return err
	}
	if lease != nil && lease.ID == r.leaseID(r.Stack.Name) {
		if time.Until(lease.Expires) > margin {
			return nil
		}
		lease.Expires = time.Now().Add(LeaseTime)
		if err := r.provider.Hold(ctx, r.Stack.Name, lease); !errors.Is(err, provider.ErrHeld) {
			return err
		}
	}
	lost := Failure{Cause: "the run lost its lock on the stack, to `drover unlock` or while its engine was away", Remedy: "run the command again"}
	return temporal.NewNonRetryableApplicationError(lost.Cause, LockLost, nil, []Failure{lost})
}

// exclusively does work while no other stack of the hypervisor picks subnets or names. See locks.Lock.During for confirm.
func (a *Activities) exclusively(ctx context.Context, t *attempt, work func(confirm func() error) error) error {
	lock, err := a.lock(ctx, t.runState, hostLock, "up", hostLeaseTime)
	if err != nil {
		return err
	}
	return lock.During(ctx, func(holder *record.Lease) { t.report(Status{Doing: "waiting for " + holder.String()}) }, work)
}
