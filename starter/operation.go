package starter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/progress"
	"github.com/drover-vm/drover/workflows"
)

// largestRequest is Temporal's limit on a payload, less room for its wrapping.
const largestRequest = 2<<20 - 4<<10

// operation is a command that runs a stack's workflow.
type operation struct {
	link
	workflow string
	// command is what the user typed, less "drover" and any arguments.
	command string
	options plan.Options
	stack   *spec.Stack
	texts   seal.Texts
	allowance
	detach bool
	// caller is set if a Go program, and not a command, started the operation.
	caller *Options
	// preview plans from this process, which fails sooner than a run would and asks before one starts.
	preview func(context.Context) (*plan.Plan, error)
	// timing is that of the last run that was followed.
	timing progress.Timing
	// renews says that the operation applies the stack file, and so renews the stack's ttl.
	renews bool
	// ttlIsSafe says that it was refused, and then renewed the ttl or found none.
	ttlIsSafe bool
	// hadRun says that it started or joined a run.
	hadRun bool
	// began is when the command began to connect.
	began time.Time
}

// errDetached says that the run goes on without the command.
var errDetached = errors.New("detached")

func (o *operation) stderr() io.Writer {
	if o.caller == nil {
		return os.Stderr
	}
	return cmp.Or(o.caller.Progress, io.Discard)
}

func (o *operation) connect(ctx context.Context) (err error) {
	o.began = time.Now()
	var options []engine.Option
	if o.caller != nil {
		options = append(options, engine.Program(cmp.Or(o.caller.Drover, "drover")))
	}
	o.link, err = connect(ctx, o.stderr(), options...)
	return err
}

// digest is equal for two commands that ask for the same.
func (o *operation) digest() string {
	if o.workflow == workflows.DownName {
		return ""
	}
	return fmt.Sprint(o.stack.Digest(), o.options)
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
			fmt.Fprintln(o.stderr(), "That run has finished. Checking the stack against its file.")
			o.options.Replace = nil // they have just been replaced
		case err == nil || errors.Is(err, errDetached):
			return result, err
		case ctx.Err() != nil:
			return nil, o.reportInterrupt(ctx, err)
		case workflows.IsType(err, activities.NeedsConsent):
			refused = &plan.Plan{}
			if err := app.Details(refused); err != nil {
				return nil, err
			}
		case joined && (temporal.IsCanceledError(err) || workflows.IsType(err, activities.LockLost)):
			fmt.Fprintln(o.stderr(), "That run could not go on. Starting a new one.")
		case temporal.IsCanceledError(err) || temporal.IsTerminatedError(err):
			return nil, fault.Permanent("the run was cancelled").Try("`drover %s` goes on from where it stopped", o.command)
		case app == nil:
			return nil, err
		default:
			return nil, o.diagnose(ctx, workflows.Failures(err))
		}
	}
}

// followed is a run that a command follows.
type followed struct {
	id     string
	joined bool
	// unverified says that its request is in format 1, so that its digest cannot tell whether it is from the same stack file.
	unverified bool
}

// begin returns the run to follow. A plan is given if the last run was refused for want of consent to it.
func (o *operation) begin(ctx context.Context, p *plan.Plan) (followed, error) {
	id := o.workflowID(o.stack)
	memo := workflows.Memo{Operation: o.command, Digest: o.digest(), Holder: holder(), Owner: o.stack.Owner}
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
			theirs, err := o.request(ctx, id, latest.id)
			if err != nil {
				return followed{}, err
			}
			unverified = slices.Equal(theirs.Options.Replace, o.options.Replace) && theirs.Options.Snapshot == o.options.Snapshot
		}
		if latest.open && !unverified && (latest.Operation != memo.Operation || latest.Digest != memo.Digest || latest.Owner != memo.Owner) {
			return followed{}, busy(o.stack.Name, latest, memo)
		}
		if err := o.Lend(id, envFor(o.stack.Target)); err != nil {
			return followed{}, err
		}
		if latest.open {
			fmt.Fprintf(o.stderr(), "Joining %s.\n", latest)
			return followed{id: latest.id, joined: true, unverified: unverified && o.renews}, nil
		}

		// A shared server's workers may reach a hypervisor that this host cannot.
		if p == nil && !o.Shared {
			if p, err = o.preview(ctx); err != nil {
				o.renewAlone(ctx, id, memo)
				return followed{}, failedAt(ctx, "plan", err)
			}
		}
		request := activities.Request{Holder: memo.Holder, Options: o.options, Stack: o.stack}
		if p != nil {
			if request.Consent, err = o.consent(ctx, p); err != nil {
				o.renewAlone(ctx, id, memo)
				return followed{}, err
			}
		}
		runID, err := o.start(ctx, id, memo, request, o.size(p))
		if _, raced := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); !raced {
			return followed{id: runID}, err
		}
		p = nil
	}
}

// size is how many machines the run may work on.
func (o *operation) size(p *plan.Plan) int {
	if p == nil {
		return cmp.Or(len(o.stack.Machines), stack.MaxMachines)
	}
	return max(len(o.stack.Machines), len(p.Tasks), len(p.Changes))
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

func (o *operation) start(ctx context.Context, id string, memo workflows.Memo, request activities.Request, machines int) (string, error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	if len(encoded) > largestRequest {
		return "", fault.Permanent("the stack comes to %s once compiled, and a run can take 2 MiB", humanize.IBytes(uint64(len(encoded)))).
			Try("split it, or have the guests download their larger files")
	}
	// Ctrl-C during this call must not leave a run that the command does not know of.
	run, err := o.Client.ExecuteWorkflow(context.WithoutCancel(ctx), client.StartWorkflowOptions{
		ID: id, TaskQueue: o.TaskQueue, WorkflowTaskTimeout: workflows.TaskTimeoutFor(machines), WorkflowExecutionErrorWhenAlreadyStarted: true,
		Memo:          map[string]any{workflows.MemoKey: memo},
		StaticSummary: fmt.Sprintf("drover %s of %s, by `%s`", memo.Operation, o.stack.Name, memo.Holder),
	}, o.workflow, request)
	if err != nil {
		return "", fmt.Errorf("start the run: %w", err)
	}
	return run.GetRunID(), nil
}

// checkShared refuses what would mean something else on each worker of a shared server.
func (o *operation) checkShared(ctx context.Context) error {
	if !o.Shared {
		return nil
	}
	if o.TaskQueue == engine.DefaultTaskQueue {
		const remedy = "or set DROVER_TASK_QUEUE, here and on the workers of that one host"
		if transport.IsLocal(o.stack.Target.URI) {
			return fault.Permanent("%s names no host, so each worker of the shared Temporal would take it for its own", o.stack.Target.URI).
				Try("give libvirt.uri a host or set openstack.cloud, %s", remedy)
		}
		for _, profile := range o.stack.Profiles {
			for _, image := range []spec.Image{profile.Image, profile.CDROM} {
				if image.Local {
					return fault.Permanent("%s is a local file, which the workers of the shared Temporal may not have", image.Label).
						Try("give the image by URL, %s", remedy)
				}
			}
		}
	}
	if queue, err := o.Client.DescribeTaskQueue(ctx, o.TaskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW); err == nil && len(queue.GetPollers()) == 0 {
		warn(o.stderr(), "no worker is on task queue "+o.TaskQueue+", so the run waits until `drover worker` starts")
	}
	return nil
}
