package workflows

import (
	"maps"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
)

const markStoppedStep = "mark as stopped"

// Stop shuts machines down, in the reverse order of `after`, and marks each as stopped on purpose.
func Stop(ctx workflow.Context, _ activities.Request) (*Result, error) {
	result, err := operate(ctx, "stop", steps.PlanStop, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		return runMachines(ctx, outline.Tasks, limits{}, result)
	})
	if err != nil {
		return nil, err
	}
	return checkComplete(result)
}

// Start starts machines as they are, in the order of `after`. It succeeds only when they are ready and the inventory is made.
func Start(ctx workflow.Context, _ activities.Request) (*Result, error) {
	if !startFromRecord.applies(ctx) {
		return apply(ctx, "start")
	}
	return powerOn(ctx, "start", steps.PlanStart)
}

// Restart shuts machines down, in the reverse order of `after`, and then starts them as Start does.
func Restart(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return powerOn(ctx, "restart", steps.PlanRestart)
}

func powerOn(ctx workflow.Context, operation string, plan planActivity) (*Result, error) {
	return operateWithInventory(ctx, operation, plan, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		if err := createShared(ctx, activities.Work{Networks: networksToStart(outline.Changes)}); err != nil {
			return err
		}
		// Without a tunnel, the machines still start: each host can serve its own.
		joinErr := joinHosts(ctx, outline.Gateways, result)
		if endsRun(joinErr) {
			return joinErr
		}
		stopErr := stopInOrder(ctx, outline.Stopping)
		if endsRun(stopErr) {
			return stopErr
		}
		// Go on even if a guest has not shut down, so that the machines which have are not left off.
		err := join([]error{joinErr, stopErr, runMachines(ctx, withoutFailed(outline.Tasks, stopErr), limits{}, result)})
		if !outline.HasTTL || endsRun(err) {
			return err
		}
		return join([]error{err, do(ctx, step{name: "renew the ttl"}, steps.ExtendTTL, thisRun(ctx))})
	})
}

func networksToStart(changes []plan.Change) (names []string) {
	for _, c := range changes {
		if c.Kind == plan.Network {
			names = append(names, c.Name)
		}
	}
	return names
}

// stopInOrder shuts machines down in rounds, and ends after the first round with a failure.
// Each task's After lists every group that stops before it, so a task with a longer list belongs to a later round.
func stopInOrder(ctx workflow.Context, tasks []plan.Task) error {
	rounds := map[int][]plan.Task{}
	for _, task := range tasks {
		rounds[len(task.After)] = append(rounds[len(task.After)], task)
	}
	//workflowcheck:ignore (the keys are sorted)
	for _, round := range slices.Sorted(maps.Keys(rounds)) {
		if err := stopLeaving(ctx, rounds[round]); err != nil {
			return err
		}
	}
	return nil
}

// keepingStopMarks calls work, which writes to the disks of stopped machines. Such a write looks like a start by hand,
// so the machines that were stopped on purpose are marked again afterwards.
func keepingStopMarks(ctx workflow.Context, work func() error) error {
	if !keepStopMarks.applies(ctx) {
		return work()
	}
	stopped, err := get(ctx, step{name: "find the stopped machines"}, steps.FindStopped, thisRun(ctx))
	if err != nil {
		return err
	}
	if err = work(); endsRun(err) {
		return err
	}
	var jobs []func(workflow.Context) error
	for _, name := range stopped {
		jobs = append(jobs, func(ctx workflow.Context) error {
			return do(ctx, step{machine: name, name: markStoppedStep}, steps.MarkStopped, activities.Step{Machine: name, Run: thisRun(ctx).Run})
		})
	}
	return join([]error{err, inParallel(ctx, snapshotsAtOnce, jobs)})
}

// withoutFailed returns the tasks of the machines that err does not name.
func withoutFailed(tasks []plan.Task, err error) []plan.Task {
	if err == nil {
		return tasks
	}
	failures := Failures(err)
	return slices.DeleteFunc(slices.Clone(tasks), func(task plan.Task) bool {
		return slices.ContainsFunc(failures, func(f activities.Failure) bool { return f.Machine == task.Machine })
	})
}
