package activities

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

const (
	// LeaseTime is how long a stack stays locked after its holder last renewed the lock.
	LeaseTime = 2 * time.Minute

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
		holder, err := a.acquire(ctx, t.runState, t.Stack.Name, in.Operation, LeaseTime)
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

// acquire takes a lock, or returns its holder.
func (a *Activities) acquire(ctx context.Context, r *runState, name, operation string, term time.Duration) (*record.Lease, error) {
	engine, err := a.engine.ID(ctx)
	if err != nil {
		return nil, err
	}
	for {
		now := time.Now()
		lease := &record.Lease{
			Version: record.Version, ID: r.leaseID(name), Holder: r.Holder, Operation: operation,
			Engine: engine, Workflow: r.Workflow, Since: now, Expires: now.Add(term),
		}
		if err := r.provider.Hold(ctx, name, lease); !errors.Is(err, provider.ErrHeld) {
			return nil, err
		}
		holder, err := r.provider.Lease(ctx, name)
		switch {
		case err != nil:
			return nil, err
		case holder == nil:
		case !holder.Yields(lease, now):
			return holder, nil
		default:
			activity.GetLogger(ctx).Info("taking over a lock whose holder has gone", "lock", name, "holder", holder.String())
			if err := r.provider.Release(ctx, name, holder.ID); err != nil {
				return nil, err
			}
		}
	}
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

// exclusively does work while no other stack of the hypervisor picks subnets or names.
func (a *Activities) exclusively(ctx context.Context, t *attempt, work func() error) error {
	for {
		holder, err := a.acquire(ctx, t.runState, hostLock, "up", hostLeaseTime)
		if err != nil {
			return err
		}
		if holder == nil {
			break
		}
		t.report(Status{Doing: "waiting for " + holder.String()})
		if err := clock.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	err := work()
	if released := t.provider.Release(ctx, hostLock, t.leaseID(hostLock)); err == nil {
		return released
	}
	return err
}
