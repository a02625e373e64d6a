package main

import (
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/starter"
	"github.com/drover-vm/drover/workflows"
)

// Job is the input of WithCluster.
type Job struct{ Up, Down *starter.Request }

// WithCluster brings a stack up, returns its hostnames, and removes the stack again, even if it fails or is cancelled.
func WithCluster(ctx workflow.Context, job Job) (hostnames []string, err error) {
	defer func() {
		cleanup, _ := workflow.NewDisconnectedContext(ctx)
		if _, downErr := runChild(cleanup, job.Down); err == nil {
			err = downErr
		}
	}()
	result, err := runChild(ctx, job.Up)
	if err != nil {
		return nil, err
	}
	for _, m := range starter.Machines(result) {
		hostnames = append(hostnames, m.Hostname) // a real job would run its own activities on m.Address here
	}
	return hostnames, nil
}

// runChild runs a request as a child workflow. It agrees to restarts and to data loss, unless the stack is someone else's.
func runChild(ctx workflow.Context, request *starter.Request) (result *workflows.Result, err error) {
	ctx = workflow.WithChildOptions(ctx, request.ChildOptions())
	err = workflow.ExecuteChildWorkflow(ctx, request.Workflow, request.Input).Get(ctx, &result)
	if plan, refused := starter.NeedsConsent(err); refused && plan.OwnedBy == "" {
		request.Approve(plan)
		err = workflow.ExecuteChildWorkflow(ctx, request.Workflow, request.Input).Get(ctx, &result)
	}
	return result, err
}
