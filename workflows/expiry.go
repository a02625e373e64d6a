package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/stack"
)

// An expiry retries when the stack is busy or its hypervisor is unreachable. The delay grows, since many attempts with an old password could lock an account.
const minRetryDelay, maxRetryDelay = time.Minute, time.Hour

// Expiry removes a stack when its ttl has run out. The stack's record decides whether it really has, since another engine may have renewed or rebuilt it.
func Expiry(ctx workflow.Context, in activities.Expiry) error {
	workflow.SetCurrentDetails(ctx, "The stack is removed at "+in.At.UTC().Format(time.DateTime)+" UTC.")
	if err := workflow.NewTimerWithOptions(ctx, in.At.Sub(workflow.Now(ctx)), workflow.TimerOptions{Summary: "ttl"}).Get(ctx, nil); err != nil {
		return err
	}
	// The removal uses the stack's own workflow ID, so that no other operation runs at the same time.
	down := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: in.Workflow, WorkflowTaskTimeout: TaskTimeoutFor(cmp.Or(in.Machines, stack.MaxMachines)),
		ParentClosePolicy:     enums.PARENT_CLOSE_POLICY_ABANDON,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE, StaticSummary: "the ttl of " + in.Down.Stack.Name + " ran out",
		Memo: map[string]any{MemoKey: Memo{Operation: "down", Holder: "its ttl", Expiry: true}},
	})
	var result Result
	switch err := workflow.ExecuteChildWorkflow(down, DownName, in.Down).Get(ctx, &result); {
	case ctx.Err() != nil || temporal.IsCanceledError(err):
		return err
	case err != nil:
		in.Delay = min(max(2*in.Delay, minRetryDelay), maxRetryDelay)
		in.At = workflow.Now(ctx).Add(in.Delay)
	case result.Expires.IsZero():
		return nil
	default:
		in.At, in.Delay, in.Machines = result.Expires, 0, result.Machines
	}
	return workflow.NewContinueAsNewError(ctx, ExpiryName, in)
}
