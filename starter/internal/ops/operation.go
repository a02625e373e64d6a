package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/starter/internal/progress"
	"github.com/drover-vm/drover/workflows"
)

// operation runs one of a stack's workflows, and follows it to its end.
type operation struct {
	connection
	workflow string
	// command is the command's name, such as "up" or "snapshot save".
	command string
	options Options
	stack   *spec.Stack
	texts   seal.Texts
	// preview makes the plan in this process. That finds errors sooner than a run would, and lets the user give consent before a run starts.
	preview func(context.Context) (*plan.Plan, error)
	// planShown is true once the plan has been reported in order to ask for consent.
	planShown bool
	// warned has the warnings that warnOnce has reported.
	warned map[string]bool
	// timing belongs to the last run that was followed.
	timing progress.Timing
	// token identifies that run in the guests.
	token string
	// renews is true if the operation makes machines ready, which renews the stack's ttl. ttl is its length, if that is known.
	renews bool
	ttl    time.Duration
	// ttlIsSafe is true if the operation was refused, but then renewed the ttl or found that the stack has none.
	ttlIsSafe bool
	// hadRun is true once the operation has started or joined a run.
	hadRun bool
	// began is when the operation started to connect.
	began time.Time
}

// Detached is the error of an operation with Options.Detach. It means that the run continues without the caller.
type Detached struct{ WorkflowID string }

func (Detached) Error() string { return "detached" }

func isDetached(err error) bool {
	_, detached := errors.AsType[Detached](err)
	return detached
}

func newOperation(workflow, command string, options Options) *operation {
	return &operation{connection: connection{reporter: &reporter{report: options.Report}}, workflow: workflow, command: command, options: options}
}

func (o *operation) connect(ctx context.Context) (err error) {
	o.began = time.Now()
	o.connection, err = connect(ctx, o.reporter, o.options.Drover)
	return err
}

// request returns the request for a new run. It has no consent yet.
func (o *operation) request() Request {
	return newRequest(o.workflow, o.command, o.stack, o.options.Options, o.Shared, o.TaskQueue)
}

// run starts the workflow, or joins the same one in progress, and follows it to its end.
func (o *operation) run(ctx context.Context) (*workflows.Result, error) {
	if err := o.checkShared(ctx); err != nil {
		return nil, err
	}
	var refused *plan.Plan
	for {
		run, err := o.begin(ctx, refused)
		if err != nil {
			return nil, err
		}
		o.hadRun = true
		result, err := o.follow(ctx, run.id)
		app, _ := errors.AsType[*temporal.ApplicationError](err)
		switch joined := run.joined; {
		case err == nil && run.unverified:
			o.notice("That run has finished. Checking the stack against its file.")
			o.options.Replace = nil // they have just been replaced
		case err == nil || isDetached(err):
			return result, err
		case ctx.Err() != nil:
			return nil, o.reportInterrupt(ctx, err)
		case workflows.IsType(err, activities.NeedsConsent):
			refused = &plan.Plan{}
			if err := app.Details(refused); err != nil {
				return nil, err
			}
		case joined && (temporal.IsCanceledError(err) || workflows.IsType(err, activities.LockLost)):
			o.notice("That run could not continue. Starting a new one.")
		case temporal.IsCanceledError(err) || temporal.IsTerminatedError(err):
			return nil, fault.Permanent("the run was cancelled").Try("the same command continues from where it stopped")
		case app == nil:
			return nil, err
		default:
			return nil, o.diagnose(ctx, workflows.Failures(err))
		}
	}
}

// followed is a run that an operation has started or joined.
type followed struct {
	id     string
	joined bool
	// unverified is true if the run's request is in format 1, or names local files that it streams.
	// Its digest then cannot show whether it came from the same files.
	unverified bool
}

// begin starts a run, or joins the one in progress. If the last run was refused because it lacked consent, p is that run's plan.
func (o *operation) begin(ctx context.Context, p *plan.Plan) (followed, error) {
	request := o.request()
	id, memo := request.ID, request.Memo
	for {
		latest, err := o.latest(ctx, id)
		if err != nil {
			return followed{}, err
		}
		if latest.Expiry && (latest.open || o.renews && latest.since.After(o.began)) {
			if err := o.awaitExpiry(ctx, id, latest); err != nil {
				return followed{}, err
			}
			if latest.open {
				continue
			}
		}
		var unverified bool
		if latest.open && latest.Owner == "" && latest.Operation == memo.Operation {
			theirs, err := engine.ReadInput[activities.Request](ctx, o.Connection, id, latest.id)
			if err != nil {
				return followed{}, err
			}
			unverified = slices.Equal(theirs.Options.Replace, o.options.Replace) && slices.Equal(theirs.Options.Machines, o.options.Machines) &&
				theirs.Options.Snapshot == o.options.Snapshot
		}
		if latest.open && !unverified && (latest.Operation != memo.Operation || latest.Digest != memo.Digest || latest.Owner != memo.Owner) {
			return followed{}, busy(o.stack.Name, latest, memo)
		}
		if err := o.SaveEnv(id, envFor(o.stack.Target)); err != nil {
			return followed{}, err
		}
		if latest.open {
			o.notice("Joining %s.", latest)
			streams := slices.ContainsFunc(o.stack.Profiles, func(p spec.Profile) bool { return len(p.Streamed()) > 0 })
			return followed{id: latest.id, joined: true, unverified: (unverified || streams) && o.renews}, nil
		}

		// A shared server's workers may reach a hypervisor that this host cannot.
		if p == nil && !o.Shared {
			if p, err = o.preview(ctx); err != nil {
				o.renewOnly(ctx)
				return followed{}, failedAt(ctx, "plan", err)
			}
		}
		if p != nil {
			if request.Input.Consent, err = o.consent(ctx, p); err != nil {
				o.renewOnly(ctx)
				return followed{}, err
			}
		}
		request.Machines = machinesIn(o.stack, p)
		runID, err := o.start(ctx, request)
		if _, raced := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); !raced {
			return followed{id: runID}, err
		}
		p = nil
	}
}

func busy(name string, running latestRun, mine workflows.Memo) error {
	difference := ""
	if running.Owner != "" && running.Owner != mine.Owner {
		return fault.Permanent("stack %s is busy with %s, for the owner %s", name, running, running.Owner).
			Try("wait for it, or give your stack another name with --name")
	}
	if running.Operation == mine.Operation {
		difference = ", from another version of the stack file or with other arguments"
	}
	return fault.Permanent("stack %s is busy with %s%s", name, running, difference).Try("wait for it, or stop it with `drover cancel`")
}

func (o *operation) start(ctx context.Context, request Request) (runID string, err error) {
	if err := request.checkSize(); err != nil {
		return "", err
	}
	// Ctrl-C during this call must not leave a run that the command does not know about.
	run, err := o.Client.ExecuteWorkflow(context.WithoutCancel(ctx), request.StartOptions(), request.Workflow, request.Input)
	if err != nil {
		return "", fmt.Errorf("start the run: %w", err)
	}
	return run.GetRunID(), nil
}

// checkShared refuses a stack that the workers of a shared server cannot run, and warns if there is no worker.
func (o *operation) checkShared(ctx context.Context) error {
	if !o.Shared {
		return nil
	}
	if err := checkPortable(o.stack, o.TaskQueue); err != nil {
		return err
	}
	if queue, err := o.Client.DescribeTaskQueue(ctx, o.TaskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW); err == nil && len(queue.GetPollers()) == 0 {
		o.warn("no worker is on task queue " + o.TaskQueue + ", so the run waits until `drover worker` starts")
	}
	return nil
}
