// Package worker hosts Drover's workflows and activities on a connection to Temporal.
package worker

import (
	"context"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/providers"
	"github.com/drover-vm/drover/workflows"
)

// opener opens the provider of a real stack.
var opener provider.Opener = providers.Open

// Start starts a worker that drives libvirt and OpenStack. When it stops, its steps get a moment to end; another worker repeats those that do not.
func Start(_ context.Context, conn *engine.Connection) (stop func(), err error) {
	return StartWith(conn, opener)
}

// StartWith is Start with another provider.
func StartWith(conn *engine.Connection, open provider.Opener) (stop func(), err error) {
	w := newWorker(conn, open)
	if err := w.Start(); err != nil {
		return nil, err
	}
	return w.Stop, nil
}

// Run works until ctx ends, or until the server turns the worker away for good.
func Run(ctx context.Context, conn *engine.Connection) error {
	interrupt := make(chan any, 1)
	defer context.AfterFunc(ctx, func() { interrupt <- context.Cause(ctx) })()
	return newWorker(conn, opener).Run(interrupt)
}

func newWorker(conn *engine.Connection, open provider.Opener) worker.Worker {
	w := worker.New(conn.Client, conn.TaskQueue, worker.Options{
		// These two bound how long the loss of a worker, or a cancellation, goes unnoticed.
		StickyScheduleToStartTimeout: time.Second,
		MaxHeartbeatThrottleInterval: time.Second,
		WorkerStopTimeout:            5 * time.Second,
		// A busy host can hold up a workflow task for longer than the default second.
		DeadlockDetectionTimeout: workflows.TaskTimeout,
		// Every machine may be in a wait at once.
		MaxConcurrentActivityExecutionSize: 4096,
	})
	workflows.Register(w)
	w.RegisterActivity(activities.New(&temporalEngine{conn: conn}, open))
	return w
}
