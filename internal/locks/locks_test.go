package locks_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

func twoHolders() (ours, theirs locks.Lock) {
	ours = locks.Lock{Store: memory.New(), Name: record.HostLock, Term: 30 * time.Second, Lease: record.Lease{ID: "ours", Engine: "ours"}}
	theirs = ours
	theirs.Lease = record.Lease{ID: "theirs", Engine: "theirs"}
	return ours, theirs
}

func TestALockIsKeptForAsLongAsTheWorkTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := twoHolders()
		err := ours.WithLock(t.Context(), nil, func(confirm func() error) error {
			for range 60 {
				time.Sleep(7 * time.Second)
				if holder, err := theirs.Take(t.Context()); holder == nil {
					t.Fatalf("another holder got the lock: %v", err)
				}
			}
			return confirm()
		})
		if holder, _ := theirs.Take(t.Context()); err != nil || holder != nil {
			t.Errorf("got %v, and the holder %v", err, holder)
		}
	})
}

func TestALockThatWasRemovedStaysLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, _ := twoHolders()
		err := ours.WithLock(t.Context(), nil, func(confirm func() error) error {
			check.NoError(t, ours.Store.Release(t.Context(), ours.Name, "ours"))
			time.Sleep(time.Minute) // the renewals during this time must not take the lock back
			return confirm()
		})
		if !errors.Is(err, locks.ErrLost) {
			t.Errorf("got %v", err)
		}
	})
}

func TestADeadHoldersLockIsTakenOnceItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := twoHolders()
		check.Must(theirs.Take(t.Context()))(t)
		began, waitedFor := time.Now(), ""
		err := ours.WithLock(t.Context(), func(holder *record.Lease) { waitedFor = holder.ID }, func(confirm func() error) error { return confirm() })
		if waited := time.Since(began).Round(time.Second); err != nil || waited != theirs.Term || waitedFor != "theirs" {
			t.Errorf("got %v, after %s of waiting for %q", err, waited, waitedFor)
		}
	})
}

func TestAWaiterBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := twoHolders()
		theirs.Term = 5 * time.Minute
		check.Must(theirs.Take(t.Context()))(t)
		var asked []time.Time
		err := ours.WithLock(t.Context(), func(*record.Lease) { asked = append(asked, time.Now()) }, func(func() error) error { return nil })
		// After a dozen short pauses, each is 2 to 6 seconds.
		if first := asked[1].Sub(asked[0]); err != nil || first > 100*time.Millisecond || len(asked) < 50 || len(asked) > 165 {
			t.Errorf("got %v, after %d tries with a first pause of %s", err, len(asked), first)
		}
	})
}
