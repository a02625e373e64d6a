package cli

import (
	"log/slog"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/worker"
)

func (a *app) workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker for a shared Temporal server",
		Long: "Run Drover's workflows and activities for the Temporal server at TEMPORAL_ADDRESS.\n" +
			"The worker uses its own SSH keys and libvirt certificates.\n\n" +
			"On SIGTERM or Ctrl-C, running steps get five seconds to finish. Another worker retries those that do not.",
		Args: noArguments,
	}
	metrics := cmd.Flags().String("metrics", "", "serve Prometheus metrics on `HOST:PORT`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := signal.NotifyContext(cmd.Context(), syscall.SIGTERM)
		defer cancel()
		return worker.Run(ctx, worker.Options{Metrics: *metrics, Logger: slog.New(slog.NewTextHandler(a.Err, nil))})
	}
	return cmd
}
