package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

const (
	// LeaseTime is how long a stack stays locked after its holder last renewed the lock.
	LeaseTime = 2 * time.Minute
	// RenewalInterval is how often the holder renews it.
	RenewalInterval = LeaseTime / 3
)

// LockStep is the input of Lock.
type LockStep struct {
	Operation string `json:"operation"`
	Step
}

// Lock takes the stack's lock, so that no other engine can change the stack. If the stack is a builder, Lock waits for the lock.
func (a *Activities) Lock(ctx context.Context, in LockStep) error {
	_, err := try(ctx, a, in.Run, "lock", func(t *attempt) (struct{}, error) {
		lock, err := a.withLeaseDetails(ctx, t.stackLock(), in.Operation)
		if err != nil {
			return struct{}{}, err
		}
		if t.bakesFor != nil {
			return struct{}{}, lock.Await(ctx, func(holder *record.Lease) {
				t.report(Status{Doing: "waiting for the same bake, started by " + holder.Holder})
			})
		}
		lock.GivingWay = func() { t.report(Status{Doing: "waiting for a repair to give way"}) }
		if err = lock.TakeStack(ctx); err == nil && t.Repair != nil {
			_, err = t.permit().Take(ctx)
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

// KeepLock renews the lock repeatedly until in.Budget has passed. A separate step for each renewal would fill a long run's history.
func (a *Activities) KeepLock(ctx context.Context, in WaitStep) error {
	for until := time.Now().Add(in.Budget); time.Now().Before(until); {
		// Each round gets the run's state again, so that it uses the SSH agent of a command that has since joined the run.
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
		// A cancelled workflow does not wait for an attempt that has timed out. The stack must stay locked until that attempt has stopped.
		if err := a.busy.awaitOthers(ctx, in.Run.scope()+" ", "lock"); err != nil {
			return struct{}{}, err
		}
		if t.Repair != nil {
			if err := t.permit().Release(ctx); err != nil {
				return struct{}{}, err
			}
		}
		// A cancelled attempt may still hold the host's lock, so release that too.
		return struct{}{}, errors.Join(t.hostLock().Release(ctx), t.stackLock().Release(ctx))
	})
	return err
}

// stackLock returns the lock that stops other runs from changing the stack.
func (r *runState) stackLock() locks.Lock { return r.lock(r.Stack.Name, LeaseTime) }

// hold keeps a cached image for as long as the run has the stack's lock.
func (r *runState) hold() record.Hold {
	return record.Hold{Lock: r.Stack.Name, Lease: r.leaseID(r.Stack.Name)}
}

// hostLock returns the lock that stops other stacks from choosing subnets, names and cached images at the same time.
func (r *runState) hostLock() locks.Lock { return r.lock(record.HostLock, locks.ShortTerm) }

// lock returns the named lock, with the run's lease.
func (r *runState) lock(name string, term time.Duration) locks.Lock {
	return locks.Lock{Store: r.provider.Store, Name: name, Term: term, Lease: record.Lease{ID: r.leaseID(name), Holder: r.Holder, Workflow: r.scope()}}
}

// withLeaseDetails adds the operation and the engine's ID to a new lease, so that others can see who holds the lock.
func (a *Activities) withLeaseDetails(ctx context.Context, lock locks.Lock, operation string) (_ locks.Lock, err error) {
	lock.Lease.Operation = operation
	lock.Lease.Engine, err = a.engine.ID(ctx)
	return lock, err
}

// checkLock fails unless this run has held the lock without interruption.
func (r *runState) checkLock(ctx context.Context) error { return r.keepLock(ctx, LeaseTime/4) }

// keepLock checks the lock as checkLock does, and renews it if it expires within margin.
func (r *runState) keepLock(ctx context.Context, margin time.Duration) error {
	err := r.stackLock().CheckAndRenew(ctx, margin)
	if errors.Is(err, locks.ErrLost) {
		return lockLost(Failure{Cause: "the run lost its lock on the stack: someone ran `drover unlock`, or the lock expired while the engine was stopped or disconnected", Remedy: "run the command again"})
	}
	if err != nil || r.Repair == nil {
		return err
	}
	return r.checkPermit(ctx)
}

func lockLost(f Failure) error {
	return temporal.NewNonRetryableApplicationError(f.Cause, LockLost, nil, []Failure{f})
}

// withCache calls work while no other stack on the stack's hypervisors can choose subnets, names or cached images.
// The work can change the cache only while the run has the stack's lock too.
func (a *Activities) withCache(ctx context.Context, t *attempt, work func(imagecache.Locked) error) error {
	return a.cacheLock(t, t.provider)(ctx, work)
}

// cacheLock returns withCache for the run's provider, or for that of one of its hosts.
func (a *Activities) cacheLock(t *attempt, p *provider.Provider) imagecache.WithLock {
	return func(ctx context.Context, work func(imagecache.Locked) error) error {
		lock, err := a.withLeaseDetails(ctx, t.hostLock(), "up")
		if err != nil {
			return err
		}
		lock.Store = p.Store
		waiting := func(holder *record.Lease) { t.report(Status{Doing: "waiting for " + holder.String()}) }
		return lock.WithLock(ctx, waiting, func(confirm func() error) error {
			return work(imagecache.Locked{Provider: p, Confirm: func() error {
				if err := t.checkLock(ctx); err != nil {
					return err
				}
				// If the host's lock was lost, another stack may have taken what this attempt chose. The retry looks again.
				if err := confirm(); err != nil {
					return fmt.Errorf("keep other stacks from choosing the same subnet or image: %w", err)
				}
				return nil
			}})
		})
	}
}
