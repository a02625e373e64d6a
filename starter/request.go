package starter

import (
	"cmp"
	"errors"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
	"github.com/drover-vm/drover/workflows"
)

// RequestOptions say how to build a [Request].
type RequestOptions struct {
	// TaskQueue is the queue of the workers that have Drover's workflows. The default is drover-v1.
	TaskQueue string
	// SealKey encrypts the stack's secrets and files. It is 32 bytes in base64, like DROVER_SEAL_KEY, and the workers must have the same one.
	// [DownRequest] does not need it.
	SealKey string
	// Force and Without are as in [Options].
	Force   bool
	Without []string
}

// Request is everything that a program needs to start one of Drover's workflows with its own Temporal client:
//
//	run, err := c.ExecuteWorkflow(ctx, request.StartOptions(), request.Workflow, request.Input)
//
// Workflow is the workflow's name, and Input is its only argument. The workflow returns a *workflows.Result.
// A Request has no secret in the clear and can be encoded as JSON, so it may be the input of a workflow or the result of an activity.
type Request ops.Request

// UpRequest returns a request that does what `drover up` does, for a stack from [stack.Load]. It has no consent: see [Request.Approve].
// Do not call it in workflow code, since it reads the environment.
func UpRequest(s *stack.Stack, options RequestOptions) (*Request, error) {
	key, err := seal.ParseKey(options.SealKey)
	if err != nil {
		return nil, fmt.Errorf("RequestOptions.SealKey: %w", err)
	}
	run := plan.Options{Grace: plan.DefaultGrace, Force: options.Force, MaxUnavailable: ops.DefaultMaxUnavailable}
	return public(ops.UpRequest(s, ops.Options{Options: run, Without: options.Without}, cmp.Or(options.TaskQueue, engine.DefaultTaskQueue), key))
}

// DownRequest is like [UpRequest], but removes a stack from [stack.Load] or [stack.Locate].
func DownRequest(s *stack.Stack, options RequestOptions) (*Request, error) {
	run := plan.Options{Grace: plan.DefaultGrace, Force: options.Force}
	return public(ops.DownRequest(s, ops.Options{Options: run, Without: options.Without}, cmp.Or(options.TaskQueue, engine.DefaultTaskQueue)))
}

func public(request ops.Request, err error) (*Request, error) {
	if err != nil {
		return nil, err
	}
	return (*Request)(&request), nil
}

// StartOptions returns the options for a client's ExecuteWorkflow. The workflow ID is the same for all operations on a stack,
// so ExecuteWorkflow fails while another one is running.
func (r *Request) StartOptions() client.StartWorkflowOptions { return ops.Request(*r).StartOptions() }

// ChildOptions returns the options for starting the request as a child workflow.
// If the parent ends first, the child is cancelled and not terminated, so that it still releases the stack's lock.
func (r *Request) ChildOptions() workflow.ChildWorkflowOptions {
	start := r.StartOptions()
	return workflow.ChildWorkflowOptions{
		WorkflowID: start.ID, TaskQueue: start.TaskQueue, WorkflowTaskTimeout: start.WorkflowTaskTimeout, Memo: start.Memo, StaticSummary: start.StaticSummary,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		ParentClosePolicy:     enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL, WaitForCancellation: true,
	}
}

// Approve gives the request consent to exactly the changes in a plan, from [Plan] or [NeedsConsent]. Workflow code may call it.
func (r *Request) Approve(preview *Preview) {
	p := plan.Plan{OwnedBy: preview.OwnedBy}
	for _, c := range preview.Changes {
		p.Changes = append(p.Changes, plan.Change{Action: plan.Action(c.Action), Kind: plan.Kind(c.Kind), Name: c.Name, ID: c.ID, Host: c.Host, Cost: plan.Cost(c.Cost)})
	}
	r.Input.Consent = p.Consents()
}

// NeedsConsent reports whether a run failed because its request lacked consent. If so, it returns the run's plan,
// and the run has changed no machine. Workflow code may call it.
func NeedsConsent(err error) (*Preview, bool) {
	var refused plan.Plan
	app, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok || app.Type() != activities.NeedsConsent || app.Details(&refused) != nil {
		return nil, false
	}
	return previewOf(&refused), true
}

// Machines lists the machines in the result of an [UpRequest]. Workflow code may call it.
func Machines(result *workflows.Result) []Machine { return ops.Machines(result) }

// WriteInventory writes the Ansible inventory from the result of an [UpRequest], at the path that the stack file gives.
// It puts the SSH key files that the inventory refers to in Drover's folder.
func (r *Request) WriteInventory(result *workflows.Result, sealKey string) error {
	if result.MachineList == nil {
		return errors.New("the result has no inventory, since it is not from the Up workflow")
	}
	key, err := seal.ParseKey(sealKey)
	if err != nil {
		return err
	}
	home, err := engine.DefaultHome()
	if err != nil {
		return err
	}
	return ops.WriteInventory(r.Input.Stack, result, key, home)
}
