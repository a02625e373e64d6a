package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
)

// These keep a large stack under Temporal's limit on pending activities. A stop mostly waits for its guest.
const removalsAtOnce, stopsAtOnce = 32, 128

// Down removes all that a stack owns, checks that it is gone, and deletes its record last.
func Down(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return operate(ctx, "down", steps.PlanDown, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		if result.Expires, result.Machines = outline.Expires, outline.Machines; outline.Spared {
			return nil
		}
		if err := stopLeaving(ctx, outline.Stopping); err != nil {
			return err
		}
		if err := remove(ctx, outline.Changes, plan.Change.Removes); err != nil {
			return err
		}
		return do(ctx, step{name: "check that all is gone"}, steps.Forget, thisRun(ctx))
	})
}

// stopLeaving shuts down the machines that are about to be removed and leave data behind. If one fails to stop, nothing has been removed yet.
func stopLeaving(ctx workflow.Context, tasks []plan.Task) error {
	var jobs []func(workflow.Context) error
	hopeless := false
	for _, task := range tasks {
		jobs = append(jobs, func(ctx workflow.Context) error {
			if hopeless {
				return nil // the run fails, so this machine may as well keep running
			}
			m := &machine{MachineInput: MachineInput{Task: task, Run: thisRun(ctx).Run}, ctx: ctx, leaving: true}
			if m.err = checkLength(ctx, task); m.err == nil {
				m.stop()
			}
			hopeless = hopeless || m.err != nil
			return m.err
		})
	}
	return sideBySide(ctx, stopsAtOnce, jobs)
}

// remove carries out the removals that are due: the machines first, then what they stood on.
func remove(ctx workflow.Context, changes []plan.Change, due func(plan.Change) bool) error {
	var machines, shared []func(workflow.Context) error
	for _, c := range changes {
		in := activities.RemovalStep{Change: c, Step: thisRun(ctx)}
		job := func(ctx workflow.Context) error {
			return do(ctx, step{name: "remove " + string(c.Kind) + " " + c.Name}, steps.Remove, in)
		}
		switch {
		case !due(c):
		case c.Kind == plan.Machine:
			machines = append(machines, job)
		default:
			shared = append(shared, job)
		}
	}
	if err := sideBySide(ctx, removalsAtOnce, machines); err != nil {
		return err
	}
	return sideBySide(ctx, removalsAtOnce, shared)
}
