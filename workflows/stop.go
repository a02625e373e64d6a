package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
)

// Stop shuts every machine down, in the reverse order of `after`.
func Stop(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return operate(ctx, "stop", steps.PlanStop, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		return runMachines(ctx, outline.Tasks, 0, result)
	})
}
