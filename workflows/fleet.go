package workflows

import (
	"slices"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
)

// longestRoll is the history, in events, past which no machine takes its turn. Temporal cuts a run off at 51,200.
const longestRoll = 40_000

// group is how far the machines of one group have got.
type group struct {
	unfinished int
	failed     bool
	// down counts its machines that are not at work, and will be.
	down int
}

// fleet runs a child workflow for each machine: side by side, ordered only by `after`.
type fleet struct {
	groups    map[string]*group
	mostDown  int
	balancers *balancers
	board     *board
	pace      *pace
	result    *Result
}

// runMachines returns when every machine is done, has failed, or can no longer start. It adds their warnings to result.
func runMachines(ctx workflow.Context, tasks []plan.Task, maxUnavailable int, result *Result) error {
	f := &fleet{groups: map[string]*group{}, mostDown: max(1, maxUnavailable), balancers: newBalancers(ctx), board: newBoard(ctx, tasks), result: result}
	var pending []plan.Task
	for _, task := range tasks {
		g := f.group(task.Group)
		if task.Idle() {
			f.board.finish(task, nil)
			continue
		}
		g.unfinished++
		if !task.WasReady && !task.InTurn {
			g.down++
		}
		if task.Joins {
			f.balancers.out = append(f.balancers.out, task.Machine)
		}
		pending = append(pending, task)
	}
	f.pace = newPace(ctx, len(pending))
	return f.launch(ctx, pending)
}

// launch gives a machine its coroutine only when it is due, since each event of the run wakes every coroutine.
func (f *fleet) launch(ctx workflow.Context, pending []plan.Task) error {
	errs := make([]error, len(pending))
	running := workflow.NewWaitGroup(ctx)
	for i := range errs {
		var next int
		if workflow.Await(ctx, func() bool { next = f.due(pending); return next >= 0 }) != nil {
			next = 0
		}
		task := pending[next]
		pending = slices.Delete(pending, next, next+1)
		// A machine that waits for its turn could hold up the wave of one that it waits for.
		if !task.InTurn {
			f.pace.enter(task.Machine)
		}
		running.Go(ctx, func(ctx workflow.Context) {
			errs[i] = f.run(ctx, task)
			f.finish(task, errs[i])
		})
	}
	running.Wait(ctx)
	return join(errs)
}

// due returns the index of the first task that may go, or -1.
func (f *fleet) due(pending []plan.Task) int {
	switch {
	case !f.pace.needed():
		return 0
	case !f.pace.open():
		return -1
	}
	return slices.IndexFunc(pending, func(task plan.Task) bool { return f.finished(task.After) })
}

func (f *fleet) finish(task plan.Task, err error) {
	g := f.group(task.Group)
	g.unfinished--
	g.failed = g.failed || err != nil
	if err == nil && !task.WasReady {
		g.down--
	}
	f.pace.pass(task.Machine, err)
	f.board.finish(task, err)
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
		switch {
		case task.Halt:
			return heldBack(task, "not stopped, since group "+name+" has not stopped")
		case task.WasReady || task.InTurn:
			return heldBack(task, "left as it is, since group "+name+" is not ready")
		}
		return heldBack(task, "not started, since group "+name+" is not ready")
	}
	if task.InTurn {
		g := f.group(task.Group)
		f.board.set(task.Machine, "waiting for its turn")
		if err := workflow.Await(ctx, func() bool { return g.failed || g.down < f.mostDown }); err != nil {
			return err
		}
		if g.failed {
			return heldBack(task, "left as it is, since another machine of its group is not ready")
		}
		if err := checkLength(ctx, task); err != nil {
			return err
		}
		g.down++
		f.board.set(task.Machine, "draining")
		if err := f.balancers.drain(ctx, plan.Drain{Machines: []string{task.Machine}, Balancers: task.Balancers}); err != nil {
			return err
		}
	}
	if err := f.child(ctx, task); err != nil {
		return err
	}
	return f.balancers.admit(ctx, task)
}

func (f *fleet) child(ctx workflow.Context, task plan.Task) error {
	f.board.set(task.Machine, "starting")
	run := thisRun(ctx).Run
	childCtx, cancel := workflow.WithCancel(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: MachineID(run.Workflow, task.Machine), StaticSummary: task.Machine,
		WorkflowTaskTimeout: TaskTimeout, WaitForCancellation: true,
	}))
	child := workflow.ExecuteChildWorkflow(childCtx, MachineName, MachineInput{Task: task, Run: run, Reports: f.board.live, Marker: f.pace.markers[task.Machine]})

	// A balancer would otherwise wait out its deadline for an address that will never come.
	_ = workflow.Await(ctx, func() bool { return child.IsReady() || f.firstFailed(task.Awaits) != "" })
	if !child.IsReady() {
		cancel()
	}
	var result MachineResult
	err := child.Get(ctx, &result)
	f.result.Warnings = append(f.result.Warnings, result.Warnings...)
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

// checkLength keeps a machine from going down in a run that has too little room left in its history.
func checkLength(ctx workflow.Context, task plan.Task) error {
	if workflow.GetInfo(ctx).GetCurrentHistoryLength() <= longestRoll {
		return nil
	}
	return failed(activities.Failure{Machine: task.Machine, Cause: "left as it is, since the run has grown too long", Remedy: "run the same command again"})
}

// heldBack is the failure of a machine that is not at fault itself. It has no step.
func heldBack(task plan.Task, why string) error {
	return failed(activities.Failure{Machine: task.Machine, Cause: why})
}
