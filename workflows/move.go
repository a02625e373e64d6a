package workflows

import (
	"context"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
)

// movesAtOnce limits the machines that move at the same time. All their data passes through one worker.
const movesAtOnce = 2

// Move takes machines to another host. A machine keeps running, unless the plan says that it cannot.
func Move(ctx workflow.Context, _ activities.Request) (*Result, error) { return relocate(ctx, "move") }

// Drain is Move, for all the machines of one host.
func Drain(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return relocate(ctx, "drain")
}

func relocate(ctx workflow.Context, operation string) (*Result, error) {
	return operateWithInventory(ctx, operation, steps.PlanMove, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		if err := clearLeftovers(ctx, outline.Changes); err != nil {
			return err
		}
		work, err := get(ctx, step{name: "record the moves"}, steps.ClaimMoves, activities.ClaimStep{Placed: plan.Placed(outline.Changes), Step: thisRun(ctx)})
		if err != nil {
			return err
		}
		return withTidying(ctx, true, func() error {
			if err := createShared(ctx, work); err != nil {
				return err
			}
			if err := joinHosts(ctx, work.Gateways, result); err != nil {
				return err
			}
			return runMachines(ctx, work.Moves, limits{}, result)
		})
	})
}

// clearLeftovers settles what earlier runs have left on the hosts, if the plan has found any.
func clearLeftovers(ctx workflow.Context, changes []plan.Change) error {
	if !slices.ContainsFunc(changes, func(c plan.Change) bool { return c.Kind == plan.Leftover }) {
		return nil
	}
	return do(ctx, step{name: "remove leftovers"}, steps.ClearLeftovers, thisRun(ctx))
}

// withTidying calls work. If needed is true, it then leaves one copy of each machine, even if work has failed or was cancelled.
func withTidying(ctx workflow.Context, needed bool, work func() error) error {
	err := work()
	if !needed || IsType(err, activities.LockLost) {
		return err
	}
	cleanup, _ := workflow.NewDisconnectedContext(ctx)
	s := step{name: "tidy the hosts"}
	if err == nil {
		return do(cleanup, s, steps.Tidy, thisRun(ctx))
	}
	// If this fails too, the next run does it.
	s.attempts = fewAttempts
	_ = do(cleanup, s, steps.Tidy, thisRun(ctx))
	return err
}

// move runs the steps of a move, and returns their error. A failed move leaves the machine as it was, so it is not marked as failed.
func (m *machine) move() error {
	in := activities.MoveStep{From: m.Task.MoveFrom, To: m.Task.MoveTo, Step: m.input()}
	for _, next := range []struct {
		name     string
		activity moveActivity
	}{{"move to " + in.To, steps.Move}, {"remove the old copy", steps.RemoveOldCopy}} {
		if !m.beginWait(next.name) {
			return nil
		}
		if err := do(m.ctx, step{machine: m.Task.Machine, name: next.name}, next.activity, in); err != nil {
			return err
		}
	}
	return nil
}

type moveActivity = func(context.Context, activities.MoveStep) error
