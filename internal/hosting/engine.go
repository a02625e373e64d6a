package hosting

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/drover-vm/drover/internal/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/workflows"
)

// temporalEngine is the activities' view of a connection.
type temporalEngine struct {
	conn *engine.Connection
	id   atomic.Pointer[string]
}

// ID is the namespace's UUID, which is made with the database.
func (e *temporalEngine) ID(ctx context.Context) (string, error) {
	if id := e.id.Load(); id != nil {
		return *id, nil
	}
	namespace, err := e.conn.Client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: e.conn.Namespace})
	if err != nil {
		return "", fmt.Errorf("describe Temporal's namespace: %w", err)
	}
	id := namespace.GetNamespaceInfo().GetId()
	e.id.Store(&id)
	return id, nil
}

// Request reads the input from the first event of the run's history.
func (e *temporalEngine) Request(ctx context.Context, run activities.Run) (*activities.Request, error) {
	page, err := e.conn.Client.WorkflowService().GetWorkflowExecutionHistory(ctx, &workflowservice.GetWorkflowExecutionHistoryRequest{
		Namespace: e.conn.Namespace, Execution: &common.WorkflowExecution{WorkflowId: run.Workflow, RunId: run.ID}, MaximumPageSize: 1,
	})
	if err != nil {
		return nil, fmt.Errorf("read the run's request: %w", err)
	}
	request := &activities.Request{}
	input := page.GetHistory().GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetInput()
	return request, converter.GetDefaultDataConverter().FromPayloads(input, request)
}

func (e *temporalEngine) SealKey() seal.Key { return e.conn.SealKey }

func (e *temporalEngine) Env(workflowID string) (session.Env, error) {
	return e.conn.Borrow(workflowID)
}

func (e *temporalEngine) StackDir(workflowID string) string {
	if e.conn.Shared {
		return ""
	}
	return e.conn.Home.StackDir(workflowID)
}

func (e *temporalEngine) SetExpiry(ctx context.Context, expiry activities.Expiry) error {
	_, err := e.conn.Client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: workflows.ExpiryID(expiry.Workflow), TaskQueue: e.conn.TaskQueue, WorkflowTaskTimeout: workflows.TaskTimeout,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING, StaticSummary: "the ttl of " + expiry.Down.Stack.Name,
	}, workflows.ExpiryName, expiry)
	return err
}

func (e *temporalEngine) CancelExpiry(ctx context.Context, workflowID string) error {
	err := e.conn.Client.CancelWorkflow(ctx, workflows.ExpiryID(workflowID), "")
	if _, none := errors.AsType[*serviceerror.NotFound](err); none {
		return nil
	}
	return err
}
