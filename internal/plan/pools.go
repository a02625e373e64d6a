package plan

import (
	"errors"
	"slices"

	"github.com/drover-vm/drover/internal/provider"
)

// pools adds the changes of Draft.Pools to the plan.
func (p *planner) pools() {
	for _, pool := range p.draft.Pools {
		change := Change{Action: Start, Kind: Pool, Name: pool.Name}
		if pool.NewFolder != "" {
			change.Action, change.Reasons = Create, []string{"in " + pool.NewFolder, "stays after `down`"}
		}
		p.change(change)
	}
}

// StartPoolsFirst returns the plan for an `up` whose survey failed with surveyErr. If the only cause is that the stack's
// pools are stopped, the plan starts them and does nothing else, because the volumes cannot be seen yet. It returns any other error.
func StartPoolsFirst(actual Actual, surveyErr error) (*Plan, error) {
	stopped, ok := errors.AsType[provider.StoppedPools](surveyErr)
	if !ok {
		return nil, surveyErr
	}
	p := &Plan{
		Stale: []Stale{}, OwnedBy: actual.OwnedBy,
		Warnings: []string{"the stack's volumes cannot be seen yet, so `up` plans the other changes after it has started the pool"},
	}
	for _, name := range stopped {
		p.Changes = append(p.Changes, Change{Action: Start, Kind: Pool, Name: name, Cost: Live})
	}
	return p, nil
}

// PoolChanges returns the changes that create or start a pool. A plan that has any is provisional: make them, and then plan again.
func (p *Plan) PoolChanges() []Change {
	return slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool { return c.Kind != Pool })
}
