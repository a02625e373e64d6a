package starter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"
	"golang.org/x/term"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/starter/internal/progress"
	"github.com/drover-vm/drover/workflows"
)

// follow shows a run until it ends, and returns its result. When ctx ends, it cancels the run and shows it winding down.
func (o *operation) follow(ctx context.Context, runID string) (*workflows.Result, error) {
	result, err := o.followRun(ctx, runID)
	if _, lost := errors.AsType[*serviceerror.NotFound](err); !lost || o.Shared || ctx.Err() != nil {
		return result, err
	}
	// The engine found its database damaged while the run was open.
	warn(o.stderr(), o.Notices()...)
	fmt.Fprintln(o.stderr(), "The engine has lost that run. Starting a new one.")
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

	display := progress.Lines(o.stderr())
	if o.caller == nil && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb" && !o.detach {
		display = progress.Terminal(os.Stderr)
	}
	go o.watchEngine(watching, stop, display)
	go func() { stop(o.watchForStall(ctx, watching, id, runID, display)) }()
	keepRunning := context.AfterFunc(ctx, func() {
		fmt.Fprintln(display, "Cancelling. Press Ctrl-C again to stop waiting for that.")
		if err := o.Client.CancelWorkflow(watching, id, runID); err != nil && watching.Err() == nil {
			warn(display, "cancel the run: "+err.Error())
		}
	})
	defer keepRunning()

	var shown []string
	var err error
	o.timing, err = progress.Follow(watching, progress.Run{
		Client: o.Client, Stack: o.stack.Name, WorkflowID: id, RunID: runID, Display: display,
		Planned: func(p *plan.Plan) {
			if shown = p.Warnings; !o.asked {
				printChanges(display, p)
			}
			printNotes(display, p)
			if o.detach {
				stop(errDetached)
			}
		},
	})
	display.Close()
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
	warn(o.stderr(), slices.DeleteFunc(slices.Clone(result.Warnings), func(w string) bool { return slices.Contains(shown, w) })...)
	return result, nil
}

// watchEngine gives up on an embedded engine that stays away. One that crashed is started again by the connection.
// It also warns once if the engine's disk fills up, which holds the run until there is room again.
func (o *operation) watchEngine(ctx context.Context, giveUp context.CancelCauseFunc, display io.Writer) {
	const patience = 5 * time.Second
	tick := time.NewTicker(patience / 10)
	defer tick.Stop()
	var unwritable error
	for seen, checked := time.Now(), time.Now(); !o.Shared && ctx.Err() == nil; <-tick.C {
		if unwritable == nil && time.Since(checked) > patience && o.home.Running() {
			if checked, unwritable = time.Now(), o.home.CheckWritable(); unwritable != nil {
				warn(display, "the run may have to wait: "+unwritable.Error())
			}
		}
		if o.home.Running() {
			seen = time.Now()
		} else if time.Since(seen) > patience {
			giveUp(fault.Permanent("the engine has stopped").Try("`drover %s` starts it, and goes on from where it stopped", o.command))
		}
	}
}

// reportInterrupt says how a run stands after Ctrl-C, given how it ended.
func (o *operation) reportInterrupt(ctx context.Context, err error) error {
	if _, stillOpen := errors.AsType[stalledError](err); stillOpen {
		report(o.stderr(), err)
		return ctx.Err()
	}
	if _, failed := errors.AsType[*temporal.ApplicationError](err); !failed && !temporal.IsCanceledError(err) {
		report(o.stderr(), err)
	}
	next := "the same command goes on from here"
	switch o.workflow {
	case workflows.UpName:
		next = "`drover up` goes on from here, and `drover down` removes the stack"
	case workflows.DownName:
		next = "`drover down` removes the rest"
	}
	fmt.Fprintf(o.stderr(), "Cancelled, and nothing was undone: %s.\n", next)
	return ctx.Err()
}
