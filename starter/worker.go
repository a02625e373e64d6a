package starter

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/worker"
)

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Do the work of a shared Temporal",
		Long: "Run workflows and activities for the Temporal that TEMPORAL_ADDRESS names, with this process's own SSH keys and\n" +
			"libvirt certificates. On SIGTERM or Ctrl-C, it gives its steps five seconds; another worker repeats those that are cut.",
		Args: cobra.NoArgs,
	}
	metrics := cmd.Flags().String("metrics", "", "serve Prometheus metrics on `HOST:PORT`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := signal.NotifyContext(cmd.Context(), syscall.SIGTERM)
		defer cancel()
		return worker.Run(ctx, worker.Options{Metrics: *metrics, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil))})
	}
	return cmd
}
