package live

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Observe reads everything that is needed to plan s: the stack's record, the other stacks' records, the image cache, and a survey of the hypervisor.
func Observe(ctx context.Context, records provider.Store, driver provider.Driver, s *spec.Stack) (plan.Actual, error) {
	stored, secret, err := records.Load(ctx, s.Name)
	if err != nil {
		return plan.Actual{}, err
	}
	rec, err := provider.CurrentRecord(ctx, driver, stored)
	if err != nil {
		return plan.Actual{}, err
	}
	actual := plan.Actual{Name: s.Name, Record: rec, Stored: stored, Secret: secret, KeyLost: rec != nil && secret.Lost(), OwnedBy: plan.OwnedBy(rec, s.Owner)}
	if secret.Lost() {
		actual.Secret = record.NewSecret()
	}
	if actual.Others, err = records.List(ctx, s.Name); err != nil {
		return plan.Actual{}, err
	}
	query := provider.QueryFor(s, rec)
	// A stack whose record cannot be read may be built on one of this stack's images. Only its volumes can show that.
	query.Overlays = slices.ContainsFunc(actual.Others, func(r *record.Record) bool { return r.Unreadable != nil })
	if actual.Survey, err = Survey(ctx, driver, query); err != nil {
		return actual, err
	}
	actual.Cache, err = LoadCache(ctx, records, driver)
	return actual, err
}

// LoadCache reads the hypervisor's image cache, and checks each entry against its volume.
func LoadCache(ctx context.Context, store provider.Cache, images provider.Images) (cache plan.Cache, err error) {
	entries, err := store.CachedImages(ctx)
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	var bases []record.Base
	for _, entry := range entries {
		if bases = append(bases, entry.Base()); entry.Parent != nil {
			bases = append(bases, record.Base{Volume: entry.Parent.Volume})
		}
	}
	seen, err := images.DescribeImages(ctx, bases...)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b *record.CachedImage) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Volume.String(), b.Volume.String()))
	})
	for _, entry := range entries {
		usable := entry.Version != "" && seen[entry.Volume].Version == entry.Version &&
			(entry.Parent == nil || seen[entry.Parent.Volume].Version == entry.Parent.Version)
		cache = append(cache, &plan.Cached{CachedImage: entry, Usable: usable, Bytes: seen[entry.Volume].Bytes})
	}
	return cache, nil
}

// ObserveExisting is Observe for an operation that creates nothing. It ignores the machines of s, which may lack most of their settings.
func ObserveExisting(ctx context.Context, records provider.Store, driver provider.Driver, s *spec.Stack) (plan.Actual, error) {
	return Observe(ctx, records, driver, &spec.Stack{Name: s.Name, Target: s.Target, Owner: s.Owner})
}

// ObserveSnapshots is like Observe, but it fails if the stack does not exist. It also lists the snapshots of each machine.
func ObserveSnapshots(ctx context.Context, records provider.Store, driver provider.Driver, s *spec.Stack) (plan.SnapshotState, error) {
	snapshots, err := provider.SnapshotsOf(driver)
	if err != nil {
		return plan.SnapshotState{}, err
	}
	state := plan.SnapshotState{Saved: map[string]provider.Saved{}}
	if state.Actual, err = Observe(ctx, records, driver, s); err != nil {
		return state, err
	}
	if state.Record == nil {
		return state, provider.NoStack(s.Name)
	}
	for _, m := range state.Record.Machines {
		if state.Saved[m.UUID], err = snapshots.Saved(ctx, &m); err != nil && !errors.Is(err, provider.ErrOutOfReach) {
			return state, err
		}
	}
	return state, nil
}
