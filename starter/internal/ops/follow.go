package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/starter/internal/progress"
	"github.com/drover-vm/drover/workflows"
)

// follow reports a run's progress until it ends, and returns its result. If ctx ends first, it cancels the run and waits for it to stop.
func (o *operation) follow(ctx context.Context, runID string) (*workflows.Result, error) {
	result, err := o.followRun(ctx, runID)
	if _, lost := errors.AsType[*serviceerror.NotFound](err); !lost || o.Shared || ctx.Err() != nil {
		return result, err
	}
	// The engine found its database damaged while the run was open.
	o.warn(o.Notices()...)
	o.notice("The engine has lost that run. Starting a new one.")
	run, err := o.begin(ctx, nil)
	if err != nil {
		return nil, err
	}
	return o.followRun(ctx, run.id)
}

func (o *operation) followRun(ctx context.Context, runID string) (*workflows.Result, error) {
	id := o.workflowID(o.stack)
	watching, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)

	o.emit(Event{Kind: RunStarted})
	go o.watchEngine(watching, stop)
	go func() { stop(o.watchForStall(ctx, watching, id, runID)) }()
	keepRunning := context.AfterFunc(ctx, func() {
		o.notice("Cancelling. Press Ctrl-C again to exit without waiting.")
		if err := o.Client.CancelWorkflow(watching, id, runID); err != nil && watching.Err() == nil {
			o.warn("cancel the run: " + err.Error())
		}
	})
	defer keepRunning()

	o.token = activities.Run{Workflow: id, ID: runID}.Token()
	output := o.newStreams(ctx)
	var err error
	o.timing, err = progress.Follow(watching, progress.Run{
		Client: o.Client, Stack: o.stack.Name, WorkflowID: id, RunID: runID,
		Show: func(row progress.Row) {
			o.emit(Event{Kind: StepChanged, Step: row})
			output.follow(row)
		},
		Planned: func(p *plan.Plan) {
			if output.expect(p); !o.planShown {
				o.emit(Event{Kind: Planned, Plan: p})
			}
			o.warnOnce(Warnings(p)...)
			if o.options.Detach {
				stop(Detached{WorkflowID: id})
			}
		},
	})
	output.close()
	o.emit(Event{Kind: RunEnded})
	if watching.Err() != nil {
		return nil, context.Cause(watching)
	}
	if err != nil {
		return nil, fmt.Errorf("follow the run: %w", err)
	}
	result := &workflows.Result{}
	if err := o.Client.GetWorkflow(watching, id, runID).Get(watching, result); err != nil {
		return nil, err
	}
	o.warnOnce(result.Warnings...)
	return result, nil
}

// watchEngine calls giveUp if the embedded engine stops and does not come back. The connection itself restarts an engine that crashed.
// It also warns, once, if the engine's disk is full: the run then waits until there is space again.
func (o *operation) watchEngine(ctx context.Context, giveUp context.CancelCauseFunc) {
	const timeout = 5 * time.Second
	tick := time.NewTicker(timeout / 10)
	defer tick.Stop()
	var unwritable error
	for seen, checked := time.Now(), time.Now(); !o.Shared && ctx.Err() == nil; <-tick.C {
		if unwritable == nil && time.Since(checked) > timeout && o.home.Running() {
			if checked, unwritable = time.Now(), o.home.CheckWritable(); unwritable != nil {
				o.warn("the run may have to wait: " + unwritable.Error())
			}
		}
		if o.home.Running() {
			seen = time.Now()
		} else if time.Since(seen) > timeout {
			giveUp(fault.Permanent("the engine has stopped").Try("the same command restarts the engine, and continues the run"))
		}
	}
}

// reportInterrupt tells the user what to do after Ctrl-C. err is the error with which the run ended.
func (o *operation) reportInterrupt(ctx context.Context, err error) error {
	if _, stillOpen := errors.AsType[stalledError](err); stillOpen {
		o.emit(Event{Kind: CancelFailed, Err: err})
		return ctx.Err()
	}
	if _, failed := errors.AsType[*temporal.ApplicationError](err); !failed && !temporal.IsCanceledError(err) {
		o.emit(Event{Kind: CancelFailed, Err: err})
	}
	next := "the same command continues from here"
	switch o.workflow {
	case workflows.UpName:
		next = "`drover up` continues from here, and `drover down` removes the stack"
	case workflows.RestartName:
		next = "some machines may be off, and the same command or `drover start` starts them"
	case workflows.MoveName, workflows.DrainName:
		next = "`drover status` shows where each machine is, and the same command moves the rest and starts any that it has shut down"
	case workflows.DownName:
		next = "`drover down` removes the rest"
	}
	o.notice("Cancelled, and nothing was undone: %s.", next)
	return ctx.Err()
}
