package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// ClearLeftovers removes the copies of machines that their hosts should not have, so that each machine has exactly one.
func (a *Activities) ClearLeftovers(ctx context.Context, in Step) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		actual, cleanup, err := a.cleanUp(ctx, t, plan.ClearLeftovers)
		if err != nil {
			return err
		}
		if err := t.checkLock(ctx); err != nil {
			return err
		}
		return t.provider.Store.Save(ctx, cleanup.Record, actual.Secret)
	})
}

// Tidy is ClearLeftovers for the end of a run. It also removes the images that the moves have left unused, and lets emptied hosts go.
func (a *Activities) Tidy(ctx context.Context, in Step) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		return a.withCache(ctx, t, func(cache imagecache.Locked) error {
			actual, cleanup, err := a.cleanUp(ctx, t, plan.Tidy)
			if err != nil {
				return err
			}
			if err := cache.FinishUploads(ctx, actual.Cache, cleanup.Record); err != nil {
				return err
			}
			if _, _, err := cache.Release(ctx, t.Stack.Name, cleanup.Record, plan.Dropped(actual.Stored, cleanup.Record), plan.KeepLayers); err != nil {
				return err
			}
			if err := cache.Confirm(); err != nil {
				return err
			}
			return t.provider.Store.Save(ctx, cleanup.Record, actual.Secret)
		})
	})
}

// cleanUp plans a cleanup, and removes what it lists. The caller stores its record.
func (a *Activities) cleanUp(ctx context.Context, t *attempt, makePlan func(plan.Actual) (plan.Cleanup, error)) (actual plan.Actual, cleanup plan.Cleanup, err error) {
	// A cancelled workflow does not wait for an attempt that has timed out. That attempt may still be moving a machine.
	if err = a.busy.awaitOthers(ctx, t.scope()+" machine ", ""); err != nil {
		return actual, cleanup, err
	}
	if actual, err = live.ObserveExisting(ctx, t.provider.Store, t.provider.Driver, t.Stack); err != nil {
		return actual, cleanup, err
	}
	if actual.Stored == nil {
		return actual, cleanup, provider.NoStack(t.Stack.Name)
	}
	actual.Secret = storedSecret(actual)
	if cleanup, err = makePlan(actual); err != nil {
		return actual, cleanup, err
	}
	if err := t.checkConsent(cleanup.Plan); err != nil {
		return actual, cleanup, err
	}
	return actual, cleanup, t.removeAll(ctx, actual.Stored, cleanup)
}

// storedSecret returns the key to save with a record. If the key is lost, Observe has made one up, which must not be stored.
func storedSecret(actual plan.Actual) record.Secret {
	if actual.KeyLost {
		return record.Secret{}
	}
	return actual.Secret
}

func (t *attempt) removeAll(ctx context.Context, rec *record.Record, cleanup plan.Cleanup) error {
	for _, m := range cleanup.Machines {
		if err := t.provider.Driver.Remove(ctx, rec, &m); err != nil {
			return err
		}
	}
	for _, m := range cleanup.Moved {
		host, err := t.moverOn(m.Host())
		if err != nil {
			return err
		}
		if err := host.EndMove(ctx, m.At("")); err != nil {
			return err
		}
	}
	for _, name := range cleanup.Hosts {
		if err := t.leaveHost(ctx, rec, name); err != nil {
			return err
		}
	}
	for _, base := range cleanup.Images {
		if err := t.provider.Driver.RemoveImage(ctx, base); err != nil {
			return err
		}
	}
	return nil
}

// leaveHost removes the stack's networks and saved logs from one host.
func (t *attempt) leaveHost(ctx context.Context, rec *record.Record, name string) error {
	host, err := t.provider.On(name)
	if err != nil {
		return err
	}
	for _, network := range slices.DeleteFunc(slices.Clone(rec.Networks), func(n record.Network) bool { return n.Borrowed() }) {
		if err := host.Driver.RemoveNetwork(ctx, &network); err != nil {
			return err
		}
	}
	if logs, ok := host.Driver.(provider.SavedLogs); ok {
		return logs.RemoveSavedLogs(ctx, rec)
	}
	return nil
}

// keepRemains ends a `down` while hosts are out of reach. It stores what they may still have, and fails unless the user has excused them.
func (a *Activities) keepRemains(ctx context.Context, t *attempt, actual plan.Actual, remains *record.Record) (failure error) {
	for _, host := range actual.Survey.Hosts {
		if host.Unreachable != nil && !host.Excused && remains.Host(host.Name) != nil {
			failure = errors.Join(failure, fault.Permanent("host %s is out of reach, and may still have a part of the stack: %v", host.Name, host.Unreachable).
				Try("the rest is removed. Run `drover down` again when the host is back, or add --without %s to accept this", host.Name))
		}
	}
	if failure == nil { // Otherwise the ttl's timer tries again.
		remains.TTL, remains.Expires = 0, time.Time{}
		if err := a.endExpiry(ctx, t, actual.Record); err != nil {
			return err
		}
	}
	if err := t.provider.Store.Save(ctx, remains, storedSecret(actual)); err != nil {
		return err
	}
	return failure
}
