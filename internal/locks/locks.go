// Package locks takes and keeps the leases that a provider stores.
package locks

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/clock"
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

// Take takes the lock, or returns the lease of whoever has it. It takes over from a holder that is gone.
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
	if released := l.Store.Release(ctx, l.Name, l.Lease.ID); err == nil {
		return released
	}
	return err
}

// renew refuses a lease that has expired, since a rival may be removing it at this moment.
func (l Lock) renew(ctx context.Context) error {
	lease, err := l.Store.Lease(ctx, l.Name)
	if err != nil {
		return err
	}
	if lease == nil || lease.ID != l.Lease.ID || time.Now().After(lease.Expires) {
		return ErrLost
	}
	deadline := lease.Expires
	lease.Expires = time.Now().Add(l.Term)
	if err = l.Store.Hold(ctx, l.Name, lease); errors.Is(err, provider.ErrHeld) {
		return ErrLost
	}
	if err == nil && time.Now().After(deadline) {
		// The call was so slow that a rival may have come and gone. Releasing keeps later calls from passing.
		return errors.Join(ErrLost, l.Store.Release(ctx, l.Name, l.Lease.ID))
	}
	return err
}
