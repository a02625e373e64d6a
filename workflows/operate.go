package workflows

import (
	"context"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
)

type planActivity = func(context.Context, activities.Step) (activities.Outline, error)

// operate is the frame of every operation on a stack: lock it, plan, carry the plan out, and unlock.
func operate(ctx workflow.Context, operation string, plan planActivity, work func(workflow.Context, activities.Outline, *Result) error) (*Result, error) {
	result := &Result{}
	err := locked(ctx, operation, func(ctx workflow.Context) error {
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
