// Package worker does the work of a shared Temporal, as `drover worker` does.
package worker

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/hosting"
	"github.com/drover-vm/drover/internal/provider/registry"
)

// Options are the settings that the environment does not give. docs/team.md lists those that it does.
type Options struct {
	// Metrics is the HOST:PORT on which to serve Prometheus metrics. By default none are served.
	Metrics string
	// Logger defaults to slog's own.
	Logger *slog.Logger
}

// Run works until ctx ends, or until the server turns the worker away for good.
func Run(ctx context.Context, options Options) error {
	conn, err := engine.ConnectWorker(ctx, options.Metrics, cmp.Or(options.Logger, slog.Default()))
	if err != nil {
		return err
	}
	defer conn.Close()
	interrupt := make(chan any, 1)
	defer context.AfterFunc(ctx, func() { interrupt <- context.Cause(ctx) })()
	return hosting.NewWorker(conn, registry.Open).Run(interrupt)
}
