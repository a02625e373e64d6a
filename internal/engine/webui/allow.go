package webui

import (
	"context"
	"path"
	"slices"

	operator "go.temporal.io/api/operatorservice/v1"
	workflow "go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/drover-vm/drover/internal/engine"
)

// allowed lists every call that the UI may make to Temporal. Calls that start or change a workflow are left out, because they
// could run a program as the user. The list has gRPC methods and not URLs, so no other spelling of a URL can bypass it.
var allowed = []string{
	workflow.WorkflowService_QueryWorkflow_FullMethodName,
	workflow.WorkflowService_RequestCancelWorkflowExecution_FullMethodName,

	workflow.WorkflowService_CountActivityExecutions_FullMethodName,
	workflow.WorkflowService_CountSchedules_FullMethodName,
	workflow.WorkflowService_CountWorkers_FullMethodName,
	workflow.WorkflowService_CountWorkflowExecutions_FullMethodName,
	workflow.WorkflowService_DescribeNamespace_FullMethodName,
	workflow.WorkflowService_DescribeTaskQueue_FullMethodName,
	workflow.WorkflowService_DescribeWorker_FullMethodName,
	workflow.WorkflowService_DescribeWorkflowExecution_FullMethodName,
	workflow.WorkflowService_GetClusterInfo_FullMethodName,
	workflow.WorkflowService_GetSystemInfo_FullMethodName,
	workflow.WorkflowService_GetWorkflowExecutionHistory_FullMethodName,
	workflow.WorkflowService_GetWorkflowExecutionHistoryReverse_FullMethodName,
	workflow.WorkflowService_ListActivityExecutions_FullMethodName,
	workflow.WorkflowService_ListBatchOperations_FullMethodName,
	workflow.WorkflowService_ListNamespaces_FullMethodName,
	workflow.WorkflowService_ListSchedules_FullMethodName,
	workflow.WorkflowService_ListWorkerDeployments_FullMethodName,
	workflow.WorkflowService_ListWorkers_FullMethodName,
	workflow.WorkflowService_ListWorkflowExecutions_FullMethodName,
	operator.OperatorService_ListNexusEndpoints_FullMethodName,
	operator.OperatorService_ListSearchAttributes_FullMethodName,
}

// largestReply is the limit of Temporal's own UI server.
const largestReply = 64 << 20

// dial returns the UI's only connection to Temporal, which refuses each call that is not allowed.
func dial(upstream engine.Upstream) (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if upstream.TLS != nil {
		transport = credentials.NewTLS(upstream.TLS)
	}
	return grpc.NewClient(upstream.Address,
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(largestReply)),
		grpc.WithUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			if !slices.Contains(allowed, method) {
				// PermissionDenied would send the page to a login form.
				return status.Errorf(codes.Unimplemented, "Drover's web UI can only read, query and cancel, so it refuses %s", path.Base(method))
			}
			// This also drops the headers that came from the browser.
			return invoke(metadata.NewOutgoingContext(ctx, metadata.New(upstream.Headers)), method, request, reply, conn, options...)
		}))
}
