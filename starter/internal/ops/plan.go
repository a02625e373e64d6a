package ops

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Plan returns what Up would change. If options.Replace names machines or groups, it returns what Replace would change.
func Plan(ctx context.Context, s *stack.Stack, options Options) (*plan.Plan, error) {
	if err := checkComplete(s); err != nil {
		return nil, err
	}
	desired, err := desiredState(s, seal.NewKey())
	if err != nil {
		return nil, err
	}
	desired.Replace, desired.Stack.Target.Without = options.Replace, options.without()
	return planUp(ctx, desired)
}

// Warnings returns a warning for each stale machine, followed by the plan's own warnings.
func Warnings(p *plan.Plan) []string {
	var warnings []string
	for _, stale := range p.Stale {
		warning := fmt.Sprintf("%s is stale: %s changed since its first boot; `drover replace %[1]s` recreates it", stale.Machine, english.WordSeries(stale.Keys, "and"))
		if stale.NeedsLogin {
			warning += ", or set `wait: provisioned` to let Drover log in and apply that"
		}
		warnings = append(warnings, warning)
	}
	return append(warnings, p.Warnings...)
}

func desiredState(s *stack.Stack, key seal.Key) (plan.Desired, error) {
	compiled := compile.Stack(s, key)
	compiled.Owner = Owner()
	texts, err := compiled.Sealed.Open(key)
	return plan.Desired{Stack: compiled, Texts: texts}, err
}

// observe reads what exists on a stack's hypervisor, from this process.
func observe(ctx context.Context, s *spec.Stack) (plan.Actual, error) {
	p, err := openStack(ctx, s.Name, s.Target)
	if err != nil {
		return plan.Actual{}, err
	}
	defer p.Close()
	return live.Observe(ctx, p.Store, p.Driver, s)
}

func planUp(ctx context.Context, desired plan.Desired) (*plan.Plan, error) {
	p, err := openStack(ctx, desired.Stack.Name, desired.Stack.Target)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	actual, err := live.Observe(ctx, p.Store, p.Driver, desired.Stack)
	if err != nil {
		return plan.StartPoolsFirst(actual, err)
	}
	return (&live.Planner{Env: session.Current(), Images: p.Driver}).Up(ctx, desired, actual, nil)
}
