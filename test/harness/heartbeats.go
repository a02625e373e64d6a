package harness

import (
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"
)

// patient lifts the heartbeat timeout. Unlike a server, the test environment counts the pause before a retry against it,
// ignores the worker's bound on throttling, and never retries a step that has timed out.
type patient struct {
	interceptor.WorkerInterceptorBase
	interceptor.WorkflowInboundInterceptorBase
}

func (*patient) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &patient{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

func (p *patient) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return p.Next.Init(&patientCalls{interceptor.WorkflowOutboundInterceptorBase{Next: next}})
}

type patientCalls struct {
	interceptor.WorkflowOutboundInterceptorBase
}

func (p *patientCalls) ExecuteActivity(ctx workflow.Context, activity string, args ...any) workflow.Future {
	return p.Next.ExecuteActivity(workflow.WithHeartbeatTimeout(ctx, 0), activity, args...)
}
