package worker

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
)

// temporalEngine implements activities.Engine on a connection to Temporal.
type temporalEngine struct {
	conn *engine.Connection
	id   atomic.Pointer[string]
	// timers is locked while a timer and its file are changed.
	timers sync.Mutex
}

// ID is the namespace's UUID, which the embedded engine keeps when it makes a new database.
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
	request, err := engine.ReadInput[activities.Request](ctx, e.conn, run.Workflow, run.ID)
	return &request, err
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

// RenewalPending is always false on a shared Temporal. It matters only for the embedded engine: there, the command that wants to
// renew a ttl may also start the engine, which at once fires any overdue timer.
func (e *temporalEngine) RenewalPending(workflowID string) bool {
	return !e.conn.Shared && e.conn.Home.RenewalPending(workflowID)
}
