// Package worker runs Drover's workflows and activities.
//
// [Run] runs a complete worker for a shared Temporal, like `drover worker`. [Register] adds Drover to a program's own worker.
// Package workertest runs the workflows in the SDK's testsuite. docs/go.md is the manual.
package worker

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	sdkworker "go.temporal.io/sdk/worker"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/workflows"
)

// Options are the settings that do not come from environment variables. docs/team.md lists the variables.
type Options struct {
	// Metrics is the HOST:PORT on which to serve Prometheus metrics. By default none are served.
	Metrics string
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Run connects to the shared Temporal that the environment names, and runs a worker until ctx ends or the server permanently refuses it.
func Run(ctx context.Context, options Options) error {
	conn, err := engine.ConnectWorker(ctx, options.Metrics, cmp.Or(options.Logger, slog.Default()))
	if err != nil {
		return err
	}
	defer conn.Close()
	interrupt := make(chan any, 1)
	defer context.AfterFunc(ctx, func() { interrupt <- context.Cause(ctx) })()
	err = newWorker(&temporalEngine{conn: conn}, registry.Open).Run(interrupt)
	// Let the interrupted steps report their end. Otherwise another worker would get them only after their heartbeat timeout.
	time.Sleep(time.Second)
	return err
}

// Embedded returns the function that starts the embedded engine's worker. It is only for Drover's own main package.
func Embedded(open provider.Opener) func(context.Context, *engine.Connection) (stop func(), err error) {
	return func(ctx context.Context, conn *engine.Connection) (func(), error) {
		e := &temporalEngine{conn: conn}
		e.keepTimers(ctx)
		w := newWorker(e, open)
		return w.Stop, w.Start()
	}
}

func newWorker(e *temporalEngine, open provider.Opener) sdkworker.Worker {
	options := TemporalOptions()
	if !e.conn.Shared {
		options.MaxHeartbeatThrottleInterval = embeddedHeartbeatInterval
		options.Interceptors = append(options.Interceptors, workflows.Embedded(time.Now()))
	}
	w := sdkworker.New(e.conn.Client, e.conn.TaskQueue, options)
	workflows.Register(w)
	w.RegisterActivity(activities.New(e, open))
	return w
}
