package workflows

import (
	"slices"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
)

// maxHistoryEvents is the length of history after which a run takes no more machines down. Temporal terminates a run at 51,200 events.
const maxHistoryEvents = 40_000

// group is the progress of one group's machines.
type group struct {
	unfinished int
	failed     bool
	// down counts the group's machines that are not in service now, but will be.
	down int
	// busy counts the machines with Task.Queues that are taking their turn.
	busy int
}

// fleet runs a child workflow for each machine. They run in parallel, except where `after` orders them.
type fleet struct {
	groups  map[string]*group
	maxDown int
	// moving counts the machines that are on their way to another host.
	moving    int
	balancers *balancers
	table     *stepTable
	waves     *waves
	result    *Result
	onlyOrder bool
	// done has the machines that have not failed.
	done []string
}

// limits decide how many machines are worked on at a time. See activities.Work for the fields.
type limits struct {
	maxUnavailable, hostCPUs, hosts int
	// onlyOrder starts a machine even if a group in its After has failed.
	onlyOrder bool
}

// runMachines returns when every machine is done, has failed, or can no longer start. It adds their warnings to result.
func runMachines(ctx workflow.Context, tasks []plan.Task, limit limits, result *Result) error {
	_, err := runFleet(ctx, tasks, limit, result)
	return err
}

// runFleet is runMachines, and also returns the machines that have not failed. Its error may not name all the others.
func runFleet(ctx workflow.Context, tasks []plan.Task, limit limits, result *Result) (done []string, err error) {
	// A run can have two fleets, one after the other. The first must then no longer take the signals.
	listening, stopListening := workflow.WithCancel(ctx)
	defer stopListening()
	f := &fleet{groups: map[string]*group{}, maxDown: max(1, limit.maxUnavailable), balancers: newBalancers(ctx), table: newStepTable(listening, tasks), result: result}
	var pending []plan.Task
	for _, task := range tasks {
		g := f.group(task.Group)
		if task.Idle() {
			f.done = append(f.done, task.Machine)
			f.table.finish(task, nil)
			continue
		}
		g.unfinished++
		if !task.WasReady && !task.Rolling {
			g.down++
		}
		if task.Joins {
			f.balancers.out = append(f.balancers.out, task.Machine)
		}
		pending = append(pending, task)
	}
	f.waves = newWaves(listening, len(pending), limit)
	f.onlyOrder = limit.onlyOrder
	err = f.launch(ctx, pending)
	return f.done, err
}

// launch starts a machine's coroutine only when the machine may start, since each event of the run wakes every coroutine.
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
		// A machine that waits for its turn joins no wave. Otherwise it could block the wave of the machine that it is waiting for.
		if !task.Rolling && !task.Queues {
			f.waves.enter(task.Machine)
		}
		running.Go(ctx, func(ctx workflow.Context) {
			errs[i] = f.run(ctx, task)
			f.finish(task, errs[i])
		})
	}
	running.Wait(ctx)
	return join(errs)
}

// due returns the index of the first task that may start, or -1.
func (f *fleet) due(pending []plan.Task) int {
	switch {
	case !f.waves.needed():
		return 0
	case !f.waves.open():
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
	if err == nil {
		f.done = append(f.done, task.Machine)
	}
	f.waves.pass(task.Machine, err)
	f.table.finish(task, err)
}

func (f *fleet) group(name string) *group {
	if f.groups[name] == nil {
		f.groups[name] = &group{}
	}
	return f.groups[name]
}

func (f *fleet) run(ctx workflow.Context, task plan.Task) error {
	f.table.set(task.Machine, "waiting for "+strings.Join(task.After, ", "))
	if err := workflow.Await(ctx, func() bool { return f.finished(task.After) }); err != nil {
		return err
	}
	if name := f.firstFailed(task.After); name != "" && !f.onlyOrder {
		switch {
		case task.StayStopped:
			return skipped(task, "not stopped, since group "+name+" has not stopped")
		case task.WasReady || task.Rolling:
			return skipped(task, "left as it is, since group "+name+" is not ready")
		}
		return skipped(task, "not started, since group "+name+" is not ready")
	}
	switch g := f.group(task.Group); {
	case task.Queues:
		if err := f.takeTurn(ctx, task, &g.busy); err != nil {
			return err
		}
		defer func() { g.busy-- }()
	case task.Rolling:
		if err := f.takeTurn(ctx, task, &g.down); err != nil {
			return err
		}
		f.table.set(task.Machine, "draining")
		if err := f.balancers.drain(ctx, plan.Drain{Machines: []string{task.Machine}, Balancers: task.Balancers}); err != nil {
			return err
		}
	}
	if task.MoveTo != "" {
		f.table.set(task.Machine, "waiting for its turn")
		if err := workflow.Await(ctx, func() bool { return f.moving < movesAtOnce }); err != nil {
			return err
		}
		f.moving++
		defer func() { f.moving-- }()
	}
	if err := f.child(ctx, task); err != nil {
		return err
	}
	return f.balancers.admit(ctx, task)
}

// takeTurn waits until fewer machines than the limit are counted in taken, and then counts this one.
func (f *fleet) takeTurn(ctx workflow.Context, task plan.Task, taken *int) error {
	g := f.group(task.Group)
	f.table.set(task.Machine, "waiting for its turn")
	if err := workflow.Await(ctx, func() bool { return g.failed || *taken < f.maxDown }); err != nil {
		return err
	}
	if g.failed {
		return skipped(task, "left as it is, since another machine of its group is not ready")
	}
	if err := checkLength(ctx, task); err != nil {
		return err
	}
	*taken++
	return nil
}

func (f *fleet) child(ctx workflow.Context, task plan.Task) error {
	f.table.set(task.Machine, "starting")
	childCtx, cancel := workflow.WithCancel(ctx)
	child := startMachine(childCtx, MachineInput{Task: task, Run: thisRun(ctx).Run, Reports: f.table.enabled, Marker: f.waves.markers[task.Machine]})

	// Cancel a balancer whose backends have failed. Otherwise it would wait until its deadline for addresses that will never come.
	_ = workflow.Await(ctx, func() bool { return child.IsReady() || f.firstFailed(task.NeedsAddressesOf) != "" })
	if !child.IsReady() {
		cancel()
	}
	var result MachineResult
	err := child.Get(ctx, &result)
	f.result.Warnings = append(f.result.Warnings, result.Warnings...)
	if temporal.IsCanceledError(err) && ctx.Err() == nil {
		if name := f.firstFailed(task.NeedsAddressesOf); name != "" {
			return skipped(task, "not finished, since it needs the addresses of group "+name)
		}
		return skipped(task, "its workflow was cancelled")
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

// checkLength fails if the run's history is nearly full, so that the run does not take a machine down and then get terminated.
func checkLength(ctx workflow.Context, task plan.Task) error {
	if workflow.GetInfo(ctx).GetCurrentHistoryLength() <= maxHistoryEvents {
		return nil
	}
	return failed(activities.Failure{Machine: task.Machine, Cause: "left as it is, since the run has grown too long", Remedy: "run the same command again"})
}

// skipped returns the failure of a machine that was skipped because of another problem. The failure has no step.
func skipped(task plan.Task, why string) error {
	return failed(activities.Failure{Machine: task.Machine, Cause: why})
}
