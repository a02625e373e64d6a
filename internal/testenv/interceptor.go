package testenv

import (
	"crypto/rand"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/workflows"
)

// workerInterceptor corrects the ways in which the test environment differs from a server. It leaves workflows that are not Drover's alone.
type workerInterceptor struct {
	interceptor.WorkerInterceptorBase
	engine *Engine
}

func (w *workerInterceptor) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &inbound{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}, engine: w.engine}
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	engine *Engine
	calls  outbound
}

func (i *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	i.calls.Next = next
	return i.Next.Init(&i.calls)
}

// ExecuteWorkflow records the request of a stack's workflow.
func (i *inbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	for _, arg := range in.Args {
		switch input := arg.(type) {
		case activities.Request:
			i.record(ctx, input)
		case activities.Healer:
			i.record(ctx, input.Request)
		case workflows.MachineInput, workflows.BakeInput:
			i.calls.isDrover = true
		}
	}
	return i.Next.ExecuteWorkflow(ctx, in)
}

func (i *inbound) record(ctx workflow.Context, request activities.Request) {
	i.calls.isDrover, i.calls.runID = true, rand.Text()
	i.engine.requests.Store(activities.Run{Workflow: workflow.GetInfo(ctx).WorkflowExecution.ID, ID: i.calls.runID}, &request)
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	isDrover bool
	// runID is set for a stack's workflow.
	runID string
}

// GetInfo gives a stack's workflow a unique run ID. Every test environment uses the same run IDs, and Drover derives
// the UUIDs of new machines from the run ID, so a replacement would get the UUID of the machine that it replaces.
func (o *outbound) GetInfo(ctx workflow.Context) *workflow.Info {
	if o.runID == "" {
		return o.Next.GetInfo(ctx)
	}
	info := *o.Next.GetInfo(ctx)
	info.WorkflowExecution.RunID = o.runID
	return &info
}

// ExecuteActivity removes the heartbeat timeout. Unlike a server, the test environment counts the pause before a retry against it,
// ignores the worker's limit on throttling, and never retries a step that has timed out.
func (o *outbound) ExecuteActivity(ctx workflow.Context, activity string, args ...any) workflow.Future {
	if o.isDrover {
		ctx = workflow.WithHeartbeatTimeout(ctx, 0)
	}
	return o.Next.ExecuteActivity(ctx, activity, args...)
}
