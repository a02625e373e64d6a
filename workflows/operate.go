package workflows

import (
	"context"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
)

type planActivity = func(context.Context, activities.Step) (activities.Outline, error)

// operate has the steps that every operation on a stack shares: lock the stack, plan, carry out the plan, and unlock.
func operate(ctx workflow.Context, operation string, plan planActivity, work func(workflow.Context, activities.Outline, *Result) error) (*Result, error) {
	result := &Result{}
	err := withLock(ctx, operation, func(ctx workflow.Context) error {
		outline, err := get(ctx, step{name: PlanStep}, plan, thisRun(ctx))
		if err != nil {
			return err
		}
		result.Plan = *outline.Plan
		return work(ctx, outline, result)
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// PlanStep is the name of the step that returns an activities.Outline.
const PlanStep = "plan"
