package starter

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/engine"
)

func engineCommand(serve Serve) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "engine",
		Short: "Show or stop the embedded engine",
		Long:  "The embedded engine is Temporal's server, its web UI and a worker. It starts when a command needs it, and exits when idle.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	status := &cobra.Command{Use: "status", Short: "Say whether the engine runs", Args: cobra.NoArgs}
	asJSON := addJSONFlag(status)
	status.RunE = atHome(func(ctx context.Context, home engine.Home) error { return engineStatus(ctx, home, *asJSON) })
	cmd.AddCommand(
		status,
		&cobra.Command{Use: "stop", Short: "Stop the engine; its runs go on when it next starts", Args: cobra.NoArgs, RunE: atHome(engine.Stop)},
		&cobra.Command{Use: "serve", Short: "Be the engine", Hidden: true, Args: cobra.NoArgs, RunE: atHome(func(ctx context.Context, home engine.Home) error {
			return serve(ctx, string(home))
		})},
	)
	return cmd
}

func atHome(work func(context.Context, engine.Home) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		home, err := engine.DefaultHome()
		if err != nil {
			return err
		}
		return work(cmd.Context(), home)
	}
}

func engineStatus(ctx context.Context, home engine.Home, asJSON bool) error {
	info, err := engine.Status(ctx, home)
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(info)
	case !info.Running:
		fmt.Println("The engine is not running.")
	default:
		printTable(os.Stdout, [][]string{
			{"Process", strconv.Itoa(info.PID)},
			{"Running for", time.Since(info.Since).Round(time.Second).String()},
			{"Open workflows", strconv.Itoa(info.OpenWorkflows)},
			{"Web UI", info.UI + " (`drover ui` logs in)"},
			{"Log", info.Log},
		})
	}
	if engine.Shared() {
		warn(os.Stderr, "a shared Temporal is configured, so commands do not use this engine")
	}
	return nil
}
