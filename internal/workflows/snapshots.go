package workflows

import (
	"context"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/internal/activities"
	"github.com/drover-vm/drover/internal/plan"
)

// snapshotsAtOnce is under the number of calls that a worker has in flight, so that these long ones never hold up the lock's renewal.
const snapshotsAtOnce = 4

// mostBatches bounds a history: with more machines than this, an activity takes several.
const mostBatches = 100

// SaveSnapshot saves every machine with its memory, while all are paused together.
func SaveSnapshot(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return operate(ctx, "snapshot save", steps.PlanSave, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		if err := clearSnapshot(ctx, outline.Tasks); err != nil {
			return err
		}
		return frozen(ctx, outline.Tasks, result, func() error {
			if err := each(ctx, outline.Tasks, "pause", steps.Pause); err != nil {
				return err
			}
			if err := each(ctx, outline.Tasks, "save", steps.TakeSnapshot); err != nil {
				return err
			}
			return do(ctx, step{name: "record the snapshot"}, steps.CloseSnapshot, thisRun(ctx))
		})
	})
}

// RestoreSnapshot returns every machine to a snapshot. None runs before all are back.
func RestoreSnapshot(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return operate(ctx, "snapshot restore", steps.PlanRestore, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		return frozen(ctx, outline.Tasks, result, func() error { return each(ctx, outline.Tasks, "restore", steps.Revert) })
	})
}

// DeleteSnapshot removes a snapshot from every machine, and last from the record.
func DeleteSnapshot(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return operate(ctx, "snapshot delete", steps.PlanDiscard, func(ctx workflow.Context, outline activities.Outline, _ *Result) error {
		if len(outline.Changes) == 0 {
			return nil
		}
		if err := clearSnapshot(ctx, outline.Tasks); err != nil {
			return err
		}
		return do(ctx, step{name: "forget the snapshot"}, steps.ForgetSnapshot, thisRun(ctx))
	})
}

// clearSnapshot leaves the snapshot listed as incomplete, and on no machine.
func clearSnapshot(ctx workflow.Context, tasks []plan.Task) error {
	if err := do(ctx, step{name: "open the snapshot"}, steps.OpenSnapshot, thisRun(ctx)); err != nil {
		return err
	}
	return each(ctx, tasks, "clear", steps.DropSnapshot)
}

// frozen does work that pauses machines, and lets them run on however it ends. It then sets their clocks.
func frozen(ctx workflow.Context, tasks []plan.Task, result *Result, work func() error) error {
	err := work()
	thaw, _ := workflow.NewDisconnectedContext(ctx)
	if err := join([]error{err, each(thaw, tasks, "resume", steps.Resume)}); err != nil {
		return err
	}
	return runMachines(ctx, tasks, 0, result)
}

// each does one step on every machine.
func each(ctx workflow.Context, tasks []plan.Task, name string, activity func(context.Context, activities.Batch) error) error {
	machines := make([]string, len(tasks))
	for i, task := range tasks {
		machines[i] = task.Machine
	}
	var jobs []func(workflow.Context) error
	for batch := range slices.Chunk(machines, 1+(len(machines)-1)/mostBatches) {
		jobs = append(jobs, func(ctx workflow.Context) error {
			in := activities.Batch{Others: batch[1:], Step: activities.Step{Machine: batch[0], Run: thisRun(ctx).Run}}
			return do(ctx, step{machine: describe(batch), name: name, summary: name + " " + describe(batch)}, activity, in)
		})
	}
	return sideBySide(ctx, snapshotsAtOnce, jobs)
}
