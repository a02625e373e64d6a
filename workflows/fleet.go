package workflows

import (
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
)

// group is how far the machines of one group have got.
type group struct {
	unfinished int
	failed     bool
	// restarting lets one machine of the group be down at a time.
	restarting bool
}

// fleet runs a child workflow for each machine: side by side, ordered only by `after`.
type fleet struct {
	groups   map[string]*group
	board    *board
	warnings []string
}

// runMachines returns when every machine is ready, has failed, or can no longer start.
func runMachines(ctx workflow.Context, tasks []plan.Task) (warnings []string, err error) {
	f := &fleet{groups: map[string]*group{}, board: newBoard(ctx, tasks)}
	var jobs []func(workflow.Context) error
	for _, task := range tasks {
		g := f.group(task.Group)
		if task.Idle() {
			f.board.set(task.Machine, "ready")
			continue
		}
		g.unfinished++
		jobs = append(jobs, func(ctx workflow.Context) error {
			err := f.run(ctx, task)
			g.unfinished--
			g.failed = g.failed || err != nil
			f.board.finish(task.Machine, err)
			return err
		})
	}
	err = sideBySide(ctx, len(jobs), jobs)
	return f.warnings, err
}

func (f *fleet) group(name string) *group {
	if f.groups[name] == nil {
		f.groups[name] = &group{}
	}
	return f.groups[name]
}

func (f *fleet) run(ctx workflow.Context, task plan.Task) error {
	f.board.set(task.Machine, "waiting for "+strings.Join(task.After, ", "))
	if err := workflow.Await(ctx, func() bool { return f.finished(task.After) }); err != nil {
		return err
	}
	if name := f.firstFailed(task.After); name != "" {
		return heldBack(task, "not started, since group "+name+" is not ready")
	}
	if task.Stop {
		g := f.group(task.Group)
		f.board.set(task.Machine, "waiting for its turn to restart")
		if err := workflow.Await(ctx, func() bool { return !g.restarting }); err != nil {
			return err
		}
		if g.failed {
			return heldBack(task, "not restarted, since another machine of its group is not ready")
		}
		g.restarting = true
		defer func() { g.restarting = false }()
	}
	return f.child(ctx, task)
}

func (f *fleet) child(ctx workflow.Context, task plan.Task) error {
	f.board.set(task.Machine, "starting")
	run := thisRun(ctx).Run
	childCtx, cancel := workflow.WithCancel(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: MachineID(run.Workflow, task.Machine), StaticSummary: task.Machine,
		WorkflowTaskTimeout: TaskTimeout, WaitForCancellation: true,
	}))
	child := workflow.ExecuteChildWorkflow(childCtx, MachineName, MachineInput{Task: task, Run: run, Reports: f.board.live})

	// A balancer would otherwise wait out its deadline for an address that will never come.
	_ = workflow.Await(ctx, func() bool { return child.IsReady() || f.firstFailed(task.Awaits) != "" })
	if !child.IsReady() {
		cancel()
	}
	var result MachineResult
	err := child.Get(ctx, &result)
	f.warnings = append(f.warnings, result.Warnings...)
	if temporal.IsCanceledError(err) && ctx.Err() == nil {
		if name := f.firstFailed(task.Awaits); name != "" {
			return heldBack(task, "not finished, since it needs the addresses of group "+name)
		}
		return heldBack(task, "its workflow was cancelled")
	}
	return err
}

func (f *fleet) finished(names []string) bool {
	for _, name := range names {
		if f.group(name).unfinished > 0 {
			return false
		}
	}
	return true
}

func (f *fleet) firstFailed(names []string) string {
	for _, name := range names {
		if f.group(name).failed {
			return name
		}
	}
	return ""
}

// heldBack is the failure of a machine that is not at fault itself. It has no step.
func heldBack(task plan.Task, why string) error {
	return failed(activities.Failure{Machine: task.Machine, Cause: why})
}
