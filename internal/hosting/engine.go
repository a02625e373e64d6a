package hosting

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
)

// temporalEngine is the activities' view of a connection.
type temporalEngine struct {
	conn *engine.Connection
	id   atomic.Pointer[string]
	// timers is held while an expiry timer and its file change.
	timers sync.Mutex
}

// ID is the namespace's UUID, which the embedded engine carries over to a new database.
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

func (e *temporalEngine) Request(ctx context.Context, run activities.Run) (*activities.Request, error) {
	request, err := readInput[activities.Request](ctx, e.conn, run)
	return &request, err
}

// readInput reads a workflow's input from the first event of its history.
func readInput[T any](ctx context.Context, conn *engine.Connection, run activities.Run) (input T, err error) {
	page, err := conn.Client.WorkflowService().GetWorkflowExecutionHistory(ctx, &workflowservice.GetWorkflowExecutionHistoryRequest{
		Namespace: conn.Namespace, Execution: &common.WorkflowExecution{WorkflowId: run.Workflow, RunId: run.ID}, MaximumPageSize: 1,
	})
	if err != nil {
		return input, fmt.Errorf("read the run's request: %w", err)
	}
	payloads := page.GetHistory().GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetInput()
	err = converter.GetDefaultDataConverter().FromPayloads(payloads, &input)
	return input, err
}

func (e *temporalEngine) SealKey() seal.Key { return e.conn.SealKey }

func (e *temporalEngine) Env(workflowID string) (session.Env, error) {
	return e.conn.LoadEnv(workflowID)
}

func (e *temporalEngine) StackDir(workflowID string) string {
	if e.conn.Shared {
		return ""
	}
	return e.conn.Home.StackDir(workflowID)
}
