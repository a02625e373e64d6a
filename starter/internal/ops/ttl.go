package ops

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// announceRenewal tells the embedded engine not to remove an expired stack, because this operation is about to renew its ttl.
func announceRenewal(s *stack.Stack) (*engine.Renewal, error) {
	if engine.Shared() {
		return nil, nil
	}
	home, err := engine.DefaultHome()
	if err != nil {
		return nil, err
	}
	return home.AnnounceRenewal(stackID(s.Name, spec.Locate(s).Target))
}

// renewed reports whether a run that ended with err has renewed the ttl. It has, unless it failed before its plan.
func renewed(err error) bool {
	failures, explained := errors.AsType[Failures](err)
	if !explained {
		return err == nil || isDetached(err)
	}
	return failures[0].Step != "lock" && failures[0].Step != workflows.PlanStep
}

// renewOnly renews the ttl for an operation that was refused or interrupted before it started a run.
func (o *operation) renewOnly(ctx context.Context) {
	// On a shared Temporal, the run that was refused has renewed it.
	if !o.renews || o.Shared {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	timed, err := o.runRenewal(ctx)
	if o.ttlIsSafe = err == nil; timed && o.ttlIsSafe {
		o.notice("The stack's ttl is renewed.")
	}
}

// runRenewal renews the ttl in a run of its own, and reports whether the stack has a ttl.
// If another run is in progress, it waits for that first. An overdue stack often has one: the run in which its timer checks the ttl.
func (o *operation) runRenewal(ctx context.Context) (timed bool, err error) {
	request := o.request()
	request.Memo.Digest, request.Input.Options, request.Machines = "only the ttl", plan.Options{OnlyRenew: true}, 0
	for {
		if timed, err := o.hasOwnTTL(ctx); !timed {
			return false, err
		}
		runID, err := o.start(ctx, request)
		if err == nil {
			return true, o.Client.GetWorkflow(ctx, request.ID, runID).Get(ctx, nil)
		}
		if other, raced := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); raced {
			err = o.awaitEnd(ctx, request.ID, other.RunId)
		}
		if err != nil {
			return true, err
		}
	}
}

// hasOwnTTL reports whether the stack exists, has a ttl, and is not someone else's.
func (o *operation) hasOwnTTL(ctx context.Context) (bool, error) {
	const timeout = 5 * time.Second // the command may have failed because the hypervisor is unreachable
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	p, err := openStack(ctx, o.stack.Name, o.stack.Target)
	if err != nil {
		return false, err
	}
	defer p.Close()
	rec, _, err := p.Store.Load(ctx, o.stack.Name)
	return err == nil && rec != nil && !rec.Expires.IsZero() && plan.OwnedBy(rec, o.stack.Owner) == "", err
}

// endRenewal undoes announceRenewal for an operation that ended with err. It warns if the ttl may still run out.
func (o *operation) endRenewal(renewal *engine.Renewal, ttl time.Duration, err error) {
	safe := o.ttlIsSafe || renewed(err)
	renewal.End(safe)
	_, failed := errors.AsType[Failures](err)
	if (failed || !o.hadRun) && !safe && ttl > 0 && renewal != nil {
		o.warn("the stack's ttl may not have been renewed. If it has run out, the engine removes the stack in 10 minutes, unless this command renews it by then")
	}
}

// awaitExpiry waits for the run that the stack's ttl started. If that run removed the stack, a command that meant to renew it fails:
// an empty stack of the same name is not what the user asked for.
func (o *operation) awaitExpiry(ctx context.Context, workflowID string, run latestRun) error {
	if run.open {
		o.notice("The stack's ttl has run out. Waiting for the run that checks it.")
	}
	if err := o.awaitEndOrStall(ctx, workflowID, run.id); err != nil {
		return err
	}
	var result workflows.Result
	// If the removal failed, the record still exists, and the next plan shows what is gone.
	if o.renews && o.Client.GetWorkflow(ctx, workflowID, run.id).Get(ctx, &result) == nil && len(result.Changes) > 0 {
		o.ttlIsSafe = true
		return fault.Permanent("the ttl of stack %s ran out before this command could renew it: its machines and their data are gone", o.stack.Name).
			Try("run `drover up` to create a new, empty stack")
	}
	return nil
}
