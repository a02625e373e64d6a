package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/starter/internal/display"
)

func (a *app) engineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "engine",
		Short: "Show or stop the embedded engine",
		Long:  "The embedded engine is one background process that contains Temporal's server, its web UI and a worker.\nIt starts when a command needs it, and exits when it is idle.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	status := &cobra.Command{Use: "status", Short: "Show whether the engine is running", Args: cobra.NoArgs}
	asJSON := addJSONFlag(status)
	status.RunE = withHome(func(ctx context.Context, home engine.Home) error { return a.engineStatus(ctx, home, *asJSON) })
	cmd.AddCommand(
		status,
		&cobra.Command{Use: "stop", Short: "Stop the engine; open runs continue when it next starts", Args: cobra.NoArgs, RunE: withHome(engine.Stop)},
		&cobra.Command{Use: "serve", Short: "Run the engine in this process", Hidden: true, Args: cobra.NoArgs, RunE: withHome(func(ctx context.Context, home engine.Home) error {
			return a.serve(ctx, string(home))
		})},
	)
	return cmd
}

func withHome(work func(context.Context, engine.Home) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		home, err := engine.DefaultHome()
		if err != nil {
			return err
		}
		return work(cmd.Context(), home)
	}
}

func (a *app) engineStatus(ctx context.Context, home engine.Home, asJSON bool) error {
	info, err := engine.Status(ctx, home)
	switch {
	case err != nil:
		return err
	case asJSON:
		return a.printJSON(info)
	case !info.Running:
		fmt.Fprintln(a.Out, "The engine is not running.")
	default:
		display.Table(a.Out, [][]string{
			{"Process", strconv.Itoa(info.PID)},
			{"Running for", time.Since(info.Since).Round(time.Second).String()},
			{"Open workflows", strconv.Itoa(info.OpenWorkflows)},
			{"Web UI", info.UI + " (`drover ui` logs in)"},
			{"Log", info.Log},
		})
	}
	if engine.Shared() {
		display.Warn(a.Err, "a shared Temporal is configured, so commands do not use this engine")
	}
	return nil
}
