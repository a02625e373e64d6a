package ops

import (
	"context"
	"fmt"
	"strings"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Plan returns what Up would change. If replace names machines or groups, it returns what Replace would change.
func Plan(ctx context.Context, s *stack.Stack, replace []string) (*plan.Plan, error) {
	if err := checkComplete(s); err != nil {
		return nil, err
	}
	desire, err := desireOf(s, seal.NewKey())
	if err != nil {
		return nil, err
	}
	desire.Replace = replace
	return planUp(ctx, desire)
}

// Warnings returns a warning for each stale machine, followed by the plan's own warnings.
func Warnings(p *plan.Plan) []string {
	var warnings []string
	for _, stale := range p.Stale {
		warnings = append(warnings, fmt.Sprintf("%s is stale: %s changed since its first boot; `drover replace %[1]s` makes it anew", stale.Machine, strings.Join(stale.Keys, ", ")))
	}
	return append(warnings, p.Warnings...)
}

func desireOf(s *stack.Stack, key seal.Key) (plan.Desire, error) {
	compiled := compile.Stack(s, key)
	compiled.Owner = Owner()
	texts, err := compiled.Sealed.Open(key)
	return plan.Desire{Stack: compiled, Texts: texts}, err
}

// observe reads what exists on a stack's hypervisor, from this process.
func observe(ctx context.Context, s *spec.Stack) (plan.World, error) {
	p, err := open(s.Target)
	if err != nil {
		return plan.World{}, err
	}
	defer p.Close()
	return live.Observe(ctx, p.Store, p.Driver, s)
}

func planUp(ctx context.Context, desire plan.Desire) (*plan.Plan, error) {
	p, err := open(desire.Stack.Target)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	world, err := live.Observe(ctx, p.Store, p.Driver, desire.Stack)
	if err != nil {
		return nil, err
	}
	return (&live.Planner{Env: session.Current(), Images: p.Driver}).Up(ctx, desire, world, nil)
}
