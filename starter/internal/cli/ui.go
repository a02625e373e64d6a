package cli

import (
	"fmt"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open Temporal's web UI at the stack's latest run",
		Long: "Open Temporal's web UI at the stack's latest run, or at the list of runs if it has none. The address contains a login token.\n" +
			"With a shared Temporal and no DROVER_UI_URL, this command serves the UI itself until you press Ctrl-C.",
		Args: noArguments,
	}
	source := addStackFlags(cmd)
	printOnly := cmd.Flags().Bool("print", false, "only print the address; do not open a browser")
	runID := cmd.Flags().String("run", "", "open the run with this `ID`, which 'drover history' shows; 'heal' opens the stack's healer")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return ops.UI(cmd.Context(), *source, *runID, display.Lines(a.Err), func(address string) error {
			if fmt.Fprintln(a.Out, address); *printOnly {
				return nil
			}
			return a.browse(address)
		})
	}
	return cmd
}

// browse opens an address in the user's browser. The address contains the login token, and other users can read a command line,
// so the browser is given a private file that redirects to it.
func (a *app) browse(address string) error {
	home, err := engine.DefaultHome()
	if err != nil {
		return err
	}
	page, err := home.Redirect(address)
	if err != nil {
		return err
	}
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	if err := exec.Command(opener, page).Start(); err != nil {
		display.Warn(a.Err, "no browser could be started, so open that address yourself")
	}
	return nil
}
