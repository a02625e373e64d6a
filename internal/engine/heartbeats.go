package engine

import (
	"context"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
)

// heartbeatPatience outlasts a step's heartbeat timeout, so that the server decides when a step is lost.
const heartbeatPatience = 10 * time.Second

// PatientHeartbeats is for a worker's connection. The SDK gives a heartbeat only until the next is due, a second, and then cancels the step.
var PatientHeartbeats = grpc.WithChainUnaryInterceptor(
	func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if method == workflowservice.WorkflowService_RecordActivityTaskHeartbeat_FullMethodName {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), heartbeatPatience)
			defer cancel()
		}
		return invoke(ctx, method, request, reply, conn, options...)
	})
