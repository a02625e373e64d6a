// Package locks takes and keeps the leases that a provider stores.
package locks

import (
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

// ErrLost says that a lock expired or was taken away while its holder was at work.
var ErrLost = errors.New("the lock expired or was removed")

// A waiter asks less and less often, since the store may be a cloud's shared API.
const firstPause, longestPause = 50 * time.Millisecond, 4 * time.Second

// Lock is one holder's claim to a lock.
type Lock struct {
	Store provider.Locks
	Name  string
	// Lease describes the holder. Its times are set when the lock is taken.
	Lease record.Lease
	// Term is how long the lock lasts if it is not renewed.
	Term time.Duration
}

// TakeStack takes the lock of the stack with that Name. If someone else has it, the error says who, and what the user can do.
func (l Lock) TakeStack(ctx context.Context) error {
	holder, err := l.Take(ctx)
	if holder == nil {
		return err
	}
	return fault.Permanent("stack %s is locked by %s", l.Name, holder).
		Try("wait for that run. If it is dead, its lock lapses in %s, or `drover unlock --name %s` removes it now", time.Until(holder.Expires).Round(time.Second), l.Name)
}

// Take takes the lock, or returns the lease of whoever has it. It takes the lock over from a holder that is gone.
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
			if err := l.Store.Release(ctx, l.Name, holder.ID); err != nil {
				return nil, err
			}
		}
	}
}

// During waits for the lock, renews it while work runs, and then releases it. It calls waiting while someone else has the lock.
//
// work must call confirm just before it writes. That returns ErrLost unless the lock has been held all along, and else starts a full Term.
func (l Lock) During(ctx context.Context, waiting func(holder *record.Lease), work func(confirm func() error) error) error {
	for pause := firstPause; ; pause = min(pause*3/2, longestPause) {
		holder, err := l.Take(ctx)
		if err != nil {
			return err
		}
		if holder == nil {
			break
		}
		waiting(holder)
		// The random part keeps waiters from asking all at once.
		if err := clock.Sleep(ctx, min(pause/2+rand.N(pause), time.Until(holder.Expires)+firstPause)); err != nil {
			return err
		}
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
			_ = confirm() // the next try may succeed, and work finds out if none does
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
	lease, err := l.own(ctx)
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

// Keep returns ErrLost unless the stored lease is still this holder's. It renews a lease that has less than margin left, even an expired one.
func (l Lock) Keep(ctx context.Context, margin time.Duration) error {
	lease, err := l.own(ctx)
	if err != nil || time.Until(lease.Expires) > margin {
		return err
	}
	return l.extend(ctx, lease)
}

// Release releases the lock, if this holder has it.
func (l Lock) Release(ctx context.Context) error { return l.Store.Release(ctx, l.Name, l.Lease.ID) }

// own returns the stored lease, or ErrLost if that is not this holder's.
func (l Lock) own(ctx context.Context) (*record.Lease, error) {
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
