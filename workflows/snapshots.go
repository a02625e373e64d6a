package workflows

import (
	"context"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
)

// snapshotsAtOnce is less than the number of hypervisor calls that a worker makes at once, so that these long calls never delay the lock's renewal.
const snapshotsAtOnce = 4

// maxBatches limits the size of the history. With more machines than this, each activity handles several.
const maxBatches = 100

// SaveSnapshot saves every machine with its memory, while all are paused together. An older snapshot with the same name is kept until the new one is complete.
func SaveSnapshot(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return operate(ctx, "snapshot save", steps.PlanSave, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		tasks, beside := outline.Tasks, keepOldSnapshot.applies(ctx)
		if err := do(ctx, step{name: "begin the save"}, steps.OpenSnapshot, activities.OpenStep{KeepOld: beside, Step: thisRun(ctx)}); err != nil {
			return err
		}
		if err := onEachMachine(ctx, tasks, "clean up", steps.DropSnapshot); err != nil {
			return err
		}
		err := save(ctx, tasks)
		if beside && !endsRun(err) {
			err = join([]error{err, finishSave(ctx, tasks)})
		} else {
			err = join([]error{err, resume(ctx, tasks)})
		}
		if err != nil {
			return err
		}
		return runMachines(ctx, tasks, limits{}, result)
	})
}

func save(ctx workflow.Context, tasks []plan.Task) error {
	if err := onEachMachine(ctx, tasks, "pause", steps.Pause); err != nil {
		return err
	}
	if err := onEachMachine(ctx, tasks, "save", steps.TakeSnapshot); err != nil {
		return err
	}
	return do(ctx, step{name: "record the snapshot"}, steps.CloseSnapshot, thisRun(ctx))
}

// finishSave deletes the incomplete snapshot, and resumes the machines. The incomplete one is the old snapshot, or the new one if the
// save failed. Its data is deleted first, to free space for the guests. It stays in the record until they run again, so that the next
// save after an interruption knows why they are paused.
func finishSave(ctx workflow.Context, tasks []plan.Task) error {
	if err := join([]error{onEachMachine(ctx, tasks, "clean up", steps.DropSnapshot), resume(ctx, tasks)}); err != nil {
		return err
	}
	return do(ctx, step{name: "end the save"}, steps.ForgetSnapshot, thisRun(ctx))
}

// resume unpauses the machines, even if the run has been cancelled.
func resume(ctx workflow.Context, tasks []plan.Task) error {
	always, _ := workflow.NewDisconnectedContext(ctx)
	return onEachMachine(always, tasks, "resume", steps.Resume)
}

// RestoreSnapshot returns every machine to a snapshot. No machine resumes until all are restored. If one fails, all stay paused.
func RestoreSnapshot(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return operate(ctx, "snapshot restore", steps.PlanRestore, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		tasks := outline.Tasks
		var err error
		if restoreAllOrNone.applies(ctx) {
			if err := restore(ctx, tasks); err != nil {
				return err
			}
		} else {
			err = onEachMachine(ctx, tasks, "restore", steps.Revert)
		}
		if err := join([]error{err, resume(ctx, tasks)}); err != nil {
			return err
		}
		return runMachines(ctx, tasks, limits{}, result)
	})
}

func restore(ctx workflow.Context, tasks []plan.Task) error {
	if err := do(ctx, step{name: "begin the restore"}, steps.BeginRestore, thisRun(ctx)); err != nil {
		return err
	}
	if err := onEachMachine(ctx, tasks, "pause", steps.Pause); err != nil {
		return err
	}
	if err := onEachMachine(ctx, tasks, "restore", steps.Revert); err != nil {
		return join([]error{err, failed(activities.Failure{
			Cause:  "no machine was resumed, because some could not be restored",
			Remedy: "run the same command again, or restore another snapshot; `drover up --yes` starts the machines as they are",
		})})
	}
	return do(ctx, step{name: "end the restore"}, steps.EndRestore, thisRun(ctx))
}

// DeleteSnapshot removes a snapshot from every machine, and then from the record.
func DeleteSnapshot(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return operate(ctx, "snapshot delete", steps.PlanDiscard, func(ctx workflow.Context, outline activities.Outline, _ *Result) error {
		if len(outline.Changes) == 0 {
			return nil
		}
		if err := do(ctx, step{name: "begin the deletion"}, steps.OpenSnapshot, activities.OpenStep{Step: thisRun(ctx)}); err != nil {
			return err
		}
		drop := func() error { return onEachMachine(ctx, outline.Tasks, "delete snapshot", steps.DropSnapshot) }
		if err := keepingStopMarks(ctx, drop); err != nil {
			return err
		}
		return do(ctx, step{name: "end the deletion"}, steps.ForgetSnapshot, thisRun(ctx))
	})
}

// onEachMachine runs one step on every machine.
func onEachMachine(ctx workflow.Context, tasks []plan.Task, name string, activity func(context.Context, activities.Batch) error) error {
	machines := make([]string, len(tasks))
	for i, task := range tasks {
		machines[i] = task.Machine
	}
	var jobs []func(workflow.Context) error
	for batch := range slices.Chunk(machines, 1+(len(machines)-1)/maxBatches) {
		jobs = append(jobs, func(ctx workflow.Context) error {
			in := activities.Batch{Others: batch[1:], Step: activities.Step{Machine: batch[0], Run: thisRun(ctx).Run}}
			return do(ctx, step{machine: describe(batch), name: name, summary: name + " " + describe(batch)}, activity, in)
		})
	}
	return inParallel(ctx, snapshotsAtOnce, jobs)
}
