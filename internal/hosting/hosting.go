// Package hosting puts Drover's workflows and activities on a connection to Temporal.
package hosting

import (
	"context"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/workflows"
)

// NewWorker returns a worker that has not started. When it stops, its steps get a moment to end; another worker repeats those that do not.
func NewWorker(conn *engine.Connection, open provider.Opener) worker.Worker {
	return newWorker(&temporalEngine{conn: conn}, open)
}

func newWorker(e *temporalEngine, open provider.Opener) worker.Worker {
	w := worker.New(e.conn.Client, e.conn.TaskQueue, worker.Options{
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
	w.RegisterActivity(activities.New(e, open))
	return w
}

// Embedded returns what starts the embedded engine's worker.
func Embedded(open provider.Opener) func(context.Context, *engine.Connection) (stop func(), err error) {
	return func(ctx context.Context, conn *engine.Connection) (func(), error) {
		e := &temporalEngine{conn: conn}
		e.keepTimers(ctx)
		w := newWorker(e, open)
		return w.Stop, w.Start()
	}
}
