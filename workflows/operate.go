package workflows

import (
	"context"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
)

type planActivity = func(context.Context, activities.Step) (activities.Outline, error)

// workFunc carries out a plan.
type workFunc = func(workflow.Context, activities.Outline, *Result) error

// operate has the steps that every operation on a stack shares: lock the stack, plan, carry out the plan, and unlock.
func operate(ctx workflow.Context, operation string, makePlan planActivity, work workFunc) (*Result, error) {
	result := &Result{}
	err := withLock(ctx, operation, func(ctx workflow.Context) error {
		outline, err := get(ctx, step{name: PlanStep}, makePlan, thisRun(ctx))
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

// operateWithInventory is operate, for an operation that makes machines ready. It ends with the inventory, unless it only renewed the ttl.
func operateWithInventory(ctx workflow.Context, operation string, makePlan planActivity, work workFunc) (*Result, error) {
	onlyRenewed := false
	result, err := operate(ctx, operation, makePlan, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		if onlyRenewed = outline.NothingToDo; onlyRenewed {
			return nil
		}
		return work(ctx, outline, result)
	})
	if err != nil || onlyRenewed {
		return result, err
	}
	if result.MachineList, err = get(ctx, step{name: "inventory"}, steps.WriteInventory, thisRun(ctx)); err != nil {
		return nil, err
	}
	return checkComplete(result)
}

// checkComplete fails a run that has had to leave some machines as they are, because their hosts are out of reach.
func checkComplete(result *Result) (*Result, error) {
	if err := plan.Incomplete(result.Unreachable); err != nil {
		return nil, failed(activities.Failures(err)...)
	}
	return result, nil
}

// PlanStep is the name of the step that returns an activities.Outline.
const PlanStep = "plan"
