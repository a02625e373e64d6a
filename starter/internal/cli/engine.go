package cli

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/starter/internal/display"
)

func (a *app) engineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "engine",
		Short: "Show or stop the embedded engine, or start it with the computer",
		Long:  "The embedded engine is one background process that contains Temporal's server, its web UI and a worker.\nIt starts when a command needs it, and exits when it is idle.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	status := &cobra.Command{Use: "status", Short: "Show whether the engine is running, and whether it starts with the computer", Args: cobra.NoArgs}
	asJSON := addJSONFlag(status)
	status.RunE = withHome(func(ctx context.Context, home engine.Home) error { return a.engineStatus(ctx, home, *asJSON) })
	cmd.AddCommand(
		status,
		&cobra.Command{Use: "stop", Short: "Stop the engine; open runs continue when it next starts", Args: cobra.NoArgs, RunE: withHome(engine.Stop)},
		&cobra.Command{
			Use: "enable", Short: "Start the engine with the computer, and again after a crash", Args: cobra.NoArgs, RunE: withHome(a.engineEnable),
			Long: "Install and start a systemd user unit for this DROVER_HOME, so that healing and ttls continue after a crash or a reboot.\n" +
				"This also turns on lingering (`loginctl enable-linger`), so the unit runs while you are not logged in.",
		},
		&cobra.Command{
			Use: "disable", Short: "Stop starting the engine with the computer", Args: cobra.NoArgs, RunE: withHome(a.engineDisable),
			Long: "Remove the unit that `drover engine enable` installed. A running engine keeps working, and lingering stays on.",
		},
		&cobra.Command{Use: "supervise", Short: "Start the engine whenever it has crashed", Hidden: true, Args: cobra.NoArgs, RunE: withHome(func(ctx context.Context, home engine.Home) error {
			return engine.Supervise(ctx, home, slog.New(slog.NewTextHandler(a.Err, nil)))
		})},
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
		display.Table(a.Out, autostartRows(info.Autostart))
	default:
		display.Table(a.Out, append([][]string{
			{"Process", strconv.Itoa(info.PID)},
			{"Running for", time.Since(info.Since).Round(time.Second).String()},
			{"Open workflows", strconv.Itoa(info.OpenWorkflows)},
			{"Web UI", info.UI + " (`drover ui` logs in)"},
			{"Log", info.Log},
		}, autostartRows(info.Autostart)...))
	}
	if engine.Shared() {
		display.Warn(a.Err, "a shared Temporal is configured, so commands do not use this engine")
	}
	return nil
}

func autostartRows(state engine.Autostart) [][]string {
	const heading = "Starts with the computer"
	switch {
	case state.Enabled:
		return [][]string{{heading, "yes"}, {"Unit", state.Unit}}
	case state.Unit != "":
		return [][]string{{heading, "no: " + state.Problem + " (`drover engine enable` repairs that)"}, {"Unit", state.Unit}}
	}
	return [][]string{{heading, "no"}}
}

func (a *app) engineEnable(ctx context.Context, home engine.Home) error {
	warnings, err := engine.Enable(ctx, home)
	display.Warn(a.Err, warnings...)
	if err == nil {
		fmt.Fprintf(a.Out, "The engine starts with the computer, and again after a crash. Its unit is %s\n", home.Autostart().Unit)
	}
	return err
}

func (a *app) engineDisable(ctx context.Context, home engine.Home) error {
	removed, err := engine.Disable(ctx, home)
	if removed {
		fmt.Fprintln(a.Out, "The engine no longer starts with the computer. Lingering stays on; `loginctl disable-linger` turns it off.")
	} else if err == nil {
		fmt.Fprintln(a.Out, "The engine has no unit, so there is nothing to remove.")
	}
	return err
}
