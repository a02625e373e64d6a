// Package locks takes, renews and releases locks. A provider stores each lock as a lease, which expires unless it is renewed.
package locks

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// ErrLost means that a lock expired or was removed while its holder was still using it.
var ErrLost = errors.New("the lock expired or was removed")

// ShortTerm is the Term of a lock that WithLock renews, such as the host's.
const ShortTerm = 30 * time.Second

// A waiter polls with exponential backoff, because the store may be a cloud's shared API.
const firstPause, longestPause = 50 * time.Millisecond, 4 * time.Second

// Lock is a named lock, as used by one holder.
type Lock struct {
	Store provider.Locks
	Name  string
	// Lease describes the holder. Its times are set when the lock is taken.
	Lease record.Lease
	// Term is how long the lock lasts if it is not renewed.
	Term time.Duration
	// GivingWay is called, if it is set, while TakeStack waits for a repair.
	GivingWay func()
}

// TakeStack is Take for a stack's lock. If someone else holds the lock, it returns an error that says who, and what the user can do.
// A repair gives way to any command: TakeStack revokes its permit, and waits until it has stopped.
func (l Lock) TakeStack(ctx context.Context) error {
	holder, err := l.Take(ctx)
	for ; holder != nil && holder.Operation == record.HealOperation && l.Lease.Operation != record.HealOperation; holder, err = l.Take(ctx) {
		if l.GivingWay != nil {
			l.GivingWay()
		}
		if err := cmp.Or(l.revokePermit(ctx), clock.Sleep(ctx, PermitInterval/2)); err != nil {
			return err
		}
	}
	if holder == nil {
		return err
	}
	return fault.Permanent("stack %s is locked by %s", l.Name, holder).
		Try("wait for that run. If it has crashed, its lock expires in %s, or `drover unlock --name %s` removes it now", time.Until(holder.Expires).Round(time.Second), l.Name)
}

// Take takes the lock without waiting. If someone else holds it, Take returns their lease. It takes over a lock whose lease has
// expired, or whose run is known to be over.
func (l Lock) Take(ctx context.Context) (holder *record.Lease, err error) {
	for {
		now := time.Now()
		l.Lease.Since, l.Lease.Expires = now, now.Add(l.Term)
		if err := l.Store.Hold(ctx, l.Name, &l.Lease); !errors.Is(err, provider.ErrHeld) {
			return nil, err
		}
		switch holder, err := l.Store.Lease(ctx, l.Name); {
		case err != nil:
			return nil, err
		case holder == nil:
		case !holder.Yields(&l.Lease, now):
			return holder, nil
		default:
			if holder.Operation == record.HealOperation {
				if err := l.revokePermit(ctx); err != nil {
					return nil, err
				}
			}
			if err := l.Store.Release(ctx, l.Name, holder.ID); err != nil {
				return nil, err
			}
		}
	}
}

// Await takes the lock, however long that takes. It calls waiting while someone else has the lock.
func (l Lock) Await(ctx context.Context, waiting func(holder *record.Lease)) error {
	for pause := firstPause; ; pause = min(pause*3/2, longestPause) {
		holder, err := l.Take(ctx)
		if err != nil || holder == nil {
			return err
		}
		waiting(holder)
		// Random jitter keeps waiters from polling at the same moment.
		if err := clock.Sleep(ctx, min(pause/2+rand.N(pause), time.Until(holder.Expires)+firstPause)); err != nil {
			return err
		}
	}
}

// WithLock waits for the lock, renews it while work runs, and then releases it. It calls waiting while someone else has the lock.
//
// work must call confirm just before it writes. confirm returns ErrLost if the lock was lost at any point, and otherwise renews it
// for a full Term.
func (l Lock) WithLock(ctx context.Context, waiting func(holder *record.Lease), work func(confirm func() error) error) error {
	if err := l.Await(ctx, waiting); err != nil {
		return err
	}
	working, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	var renewing sync.Mutex
	confirm := func() error {
		renewing.Lock()
		defer renewing.Unlock()
		return l.renew(ctx)
	}
	renewer.Go(func() {
		for clock.Sleep(working, l.Term/3) == nil {
			_ = confirm() // a later renewal may succeed; if none does, work's own call to confirm fails
		}
	})
	err := work(confirm)
	stop()
	renewer.Wait()
	if released := l.Release(ctx); err == nil {
		return released
	}
	return err
}

// renew extends the lease by a full Term. It refuses a lease that has expired, since someone may be taking the lock over at this moment.
func (l Lock) renew(ctx context.Context) error {
	lease, err := l.ownLease(ctx)
	if err != nil {
		return err
	}
	deadline := lease.Expires
	if time.Now().After(deadline) {
		return ErrLost
	}
	if err = l.extend(ctx, lease); err == nil && time.Now().After(deadline) {
		// The call was so slow that someone may have taken and released the lock meanwhile. Releasing it makes later calls fail too.
		return errors.Join(ErrLost, l.Release(ctx))
	}
	return err
}

// CheckAndRenew checks that the stored lease still belongs to this holder, and returns ErrLost if it does not. It renews the lease if less
// than margin is left, even if the lease has already expired.
func (l Lock) CheckAndRenew(ctx context.Context, margin time.Duration) error {
	lease, err := l.ownLease(ctx)
	if err != nil || time.Until(lease.Expires) > margin {
		return err
	}
	return l.extend(ctx, lease)
}

// Release releases the lock, if this holder has it.
func (l Lock) Release(ctx context.Context) error { return l.Store.Release(ctx, l.Name, l.Lease.ID) }

// ownLease returns the stored lease, or ErrLost if it does not belong to this holder.
func (l Lock) ownLease(ctx context.Context) (*record.Lease, error) {
	lease, err := l.Store.Lease(ctx, l.Name)
	if err == nil && (lease == nil || lease.ID != l.Lease.ID) {
		return nil, ErrLost
	}
	return lease, err
}

func (l Lock) extend(ctx context.Context, lease *record.Lease) error {
	lease.Expires = time.Now().Add(l.Term)
	err := l.Store.Hold(ctx, l.Name, lease)
	if errors.Is(err, provider.ErrHeld) {
		return ErrLost
	}
	return err
}
