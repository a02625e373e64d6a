package live

import (
	"context"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/spec"
)

// NewestLayer is like plan.NewestLayer, but first finds the current content version of the machine's image and of the bakes' local files.
func (p *Planner) NewestLayer(ctx context.Context, desired plan.Desired, actual plan.Actual, m spec.Machine) (layer *plan.Cached, warnings []string, err error) {
	var bakes []spec.Profile
	for _, profile := range desired.Stack.Profiles {
		bakes = append(bakes, spec.Profile{Bake: profile.Bake})
	}
	trees, err := p.Trees(ctx, desired.Stack, desired.Texts, bakes...)
	if err != nil {
		return nil, nil, err
	}
	desired.Digests, desired.Editions = Digests(trees), map[string]string{}
	c := versionCheck{Planner: p, desired: desired, actual: actual}
	if err := c.check(ctx, desired.Stack.ProfileOf(m).Image); err != nil {
		return nil, nil, err
	}
	return plan.NewestLayer(c.desired, actual, m), c.warnings, nil
}
