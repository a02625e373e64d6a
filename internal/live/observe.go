package live

import (
	"context"
	"slices"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Observe reads everything that is needed to plan s: the stack's record, the other stacks' records, and a survey of the hypervisor.
func Observe(ctx context.Context, records provider.Records, driver provider.Driver, s *spec.Stack) (plan.Actual, error) {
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
	all, err := records.List(ctx)
	if err != nil {
		return plan.Actual{}, err
	}
	actual.Others = slices.DeleteFunc(all, func(r *record.Record) bool { return r.Stack == s.Name })
	query := provider.QueryFor(s, rec)
	// A stack whose record cannot be read may be built on one of this stack's images. Only its volumes can show that.
	query.Overlays = slices.ContainsFunc(actual.Others, func(r *record.Record) bool { return r.Unreadable != nil })
	actual.Survey, err = Survey(ctx, driver, query)
	return actual, err
}

// ObserveExisting is Observe for an operation that creates nothing. It ignores the machines of s, which may lack most of their settings.
func ObserveExisting(ctx context.Context, records provider.Records, driver provider.Driver, s *spec.Stack) (plan.Actual, error) {
	return Observe(ctx, records, driver, &spec.Stack{Name: s.Name, Target: s.Target, Owner: s.Owner})
}

// ObserveSnapshots is like Observe, but it fails if the stack does not exist. It also lists the snapshots of each machine.
func ObserveSnapshots(ctx context.Context, records provider.Records, driver provider.Driver, s *spec.Stack) (plan.SnapshotState, error) {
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
		if state.Saved[m.UUID], err = snapshots.Saved(ctx, &m); err != nil {
			return state, err
		}
	}
	return state, nil
}
