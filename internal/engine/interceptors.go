package engine

import (
	"context"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"google.golang.org/grpc"
)

// Interceptors is a dial option for every connection to Temporal. It changes three things for which the SDK has no setting.
var Interceptors = grpc.WithChainUnaryInterceptor(extendHeartbeats, shortenFirstPage, pauseBeforePages)

// minHeartbeatCallTimeout is the least time that a heartbeat call gets.
const minHeartbeatCallTimeout = 10 * time.Second

// extendHeartbeats gives a heartbeat call at least the step's heartbeat timeout, so that the server decides when a step is lost.
// Without it, the SDK waits only until the next heartbeat is due, and then cancels the step.
func extendHeartbeats(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if method == workflowservice.WorkflowService_RecordActivityTaskHeartbeat_FullMethodName {
		timeout := minHeartbeatCallTimeout
		if activity.IsActivity(ctx) {
			timeout = max(timeout, activity.GetInfo(ctx).HeartbeatTimeout)
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

// firstEventOnly is the context key with which ReadInput marks its call.
type firstEventOnly struct{}

// shortenFirstPage asks for the smallest page of history when ReadInput is the caller. The SDK's iterator always asks
// for the server's default page, which can have a thousand events.
func shortenFirstPage(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if page, ok := request.(*workflowservice.GetWorkflowExecutionHistoryRequest); ok && ctx.Value(firstEventOnly{}) != nil {
		page.MaximumPageSize = 1
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

type pagePause struct{}

// WithPagePause returns a context for reading a history. pause is called before each page is asked for.
// The SDK's iterator does not show where a page ends.
func WithPagePause(ctx context.Context, pause func()) context.Context {
	return context.WithValue(ctx, pagePause{}, pause)
}

func pauseBeforePages(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if pause, ok := ctx.Value(pagePause{}).(func()); ok && method == workflowservice.WorkflowService_GetWorkflowExecutionHistory_FullMethodName {
		pause()
	}
	return invoke(ctx, method, request, reply, conn, options...)
}
