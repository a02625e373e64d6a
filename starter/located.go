package starter

import (
	"context"
	"fmt"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// runLocated runs an operation that needs no more of a stack file than where the stack is.
func (o *operation) runLocated(ctx context.Context, flags *stackFlags, preview func(context.Context) (*plan.Plan, error)) (*stack.Stack, *workflows.Result, error) {
	s, err := stack.Locate(flags.Options)
	if err != nil {
		return nil, nil, err
	}
	result, err := o.runAt(ctx, s, preview)
	return s, result, err
}

func (o *operation) runAt(ctx context.Context, s *stack.Stack, preview func(context.Context) (*plan.Plan, error)) (*workflows.Result, error) {
	if err := o.connect(ctx); err != nil {
		return nil, err
	}
	defer o.Close()
	o.stack, o.preview = spec.Locate(s), preview
	o.stack.Owner = owner()
	return o.run(ctx)
}

type outcome struct {
	Stack      string `json:"stack"`
	Hypervisor string `json:"hypervisor"`
	plan.Plan
}

// printOutcome prints what an operation changed as JSON, or else a sentence.
func printOutcome(s *stack.Stack, result *workflows.Result, asJSON bool, sentence string) error {
	if asJSON {
		return printJSON(outcome{Stack: s.Name, Hypervisor: hypervisor(spec.Locate(s).Target), Plan: result.Plan})
	}
	fmt.Println(sentence)
	return nil
}
