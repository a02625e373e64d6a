package activities

import (
	"context"
	"fmt"
	"slices"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
)

// planUp plans an `up`. Only a running pool shows its volumes, so planUp creates or starts the pools that need it, and plans again.
// The plan that it returns begins with those changes.
func (t *attempt) planUp(ctx context.Context, in ClaimStep) (*plan.Plan, plan.Actual, error) {
	var made []plan.Change
	for {
		p, actual, err := t.planWithPoolsAsTheyAre(ctx, in)
		if err != nil {
			return nil, actual, err
		}
		changes := p.PoolChanges()
		pools, ok := t.provider.Driver.(provider.Pools)
		if len(changes) == 0 || !ok {
			p.Changes = slices.Insert(p.Changes, 0, made...)
			return p, actual, nil
		}
		for _, c := range changes {
			if slices.ContainsFunc(made, func(earlier plan.Change) bool { return earlier.Name == c.Name }) {
				return nil, actual, fmt.Errorf("storage pool %q stopped again", c.Name)
			}
			if err := pools.EnsurePool(ctx, c.Name, actual.Record); err != nil {
				return nil, actual, err
			}
		}
		made = append(made, changes...)
	}
}
