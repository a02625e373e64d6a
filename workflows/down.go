package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
)

// These keep a large stack under Temporal's limit on pending activities. More stops run at once, since a stop mostly waits for its guest.
const removalsAtOnce, stopsAtOnce = 32, 128

// Down removes everything that a stack owns, checks that it is gone, and deletes its record last.
func Down(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return operate(ctx, "down", steps.PlanDown, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		if result.Expires, result.Machines = outline.Expires, outline.Machines; outline.NothingToDo {
			return nil
		}
		if err := clearLeftovers(ctx, outline.Changes); err != nil {
			return err
		}
		if err := stopLeaving(ctx, outline.Stopping); err != nil {
			return err
		}
		if err := remove(ctx, outline.Changes, func(c plan.Change) bool { return c.Removes() || c.RemovesBuilder() }); err != nil {
			return err
		}
		stay, err := get(ctx, step{name: "check that nothing is left"}, steps.Forget, thisRun(ctx))
		// Another stack may have begun to use an image since the plan was made.
		result.Cached, result.Changes = stay, slices.DeleteFunc(result.Changes, func(c plan.Change) bool {
			return c.Cached && slices.ContainsFunc(stay, func(kept plan.Kept) bool { return kept.Name == c.Name && kept.Host == c.Host })
		})
		return err
	})
}

// stopLeaving shuts machines down from the stack's own workflow, before they are removed or restarted. After a failure, it stops no more of them.
func stopLeaving(ctx workflow.Context, tasks []plan.Task) error {
	var jobs []func(workflow.Context) error
	anyFailed := false
	for _, task := range tasks {
		jobs = append(jobs, func(ctx workflow.Context) error {
			if anyFailed {
				return nil // the run will fail anyway, so leave this machine running
			}
			m := &machine{MachineInput: MachineInput{Task: task, Run: thisRun(ctx).Run}, ctx: ctx, leaving: true}
			if m.err = checkLength(ctx, task); m.err == nil {
				m.stop()
			}
			anyFailed = anyFailed || m.err != nil
			return m.err
		})
	}
	return inParallel(ctx, stopsAtOnce, jobs)
}

// remove carries out the changes that due selects. It removes the machines and interfaces first, and then the networks and images that they used.
func remove(ctx workflow.Context, changes []plan.Change, due func(plan.Change) bool) error {
	var machines, shared []func(workflow.Context) error
	for _, c := range changes {
		in := activities.RemovalStep{Change: c, Step: thisRun(ctx)}
		activity := steps.Remove
		if c.Kind == plan.Interface {
			activity = steps.RemoveNIC
		}
		job := func(ctx workflow.Context) error {
			return do(ctx, step{name: "remove " + string(c.Kind) + " " + c.Name}, activity, in)
		}
		switch {
		case !due(c) || c.Kind == plan.Leftover:
		case c.Kind == plan.Machine || c.Kind == plan.Interface:
			machines = append(machines, job)
		default:
			shared = append(shared, job)
		}
	}
	if err := inParallel(ctx, removalsAtOnce, machines); err != nil {
		return err
	}
	return inParallel(ctx, removalsAtOnce, shared)
}
