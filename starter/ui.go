package starter

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/spec"
)

func uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open Temporal's web UI at the stack's latest run",
		Long:  "Open Temporal's web UI at the stack's latest run, or at the list of runs. The embedded UI's address holds its login token.",
		Args:  cobra.NoArgs,
	}
	flags := addStackFlags(cmd)
	printOnly := cmd.Flags().Bool("print", false, "print the address, and open no browser")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := flags.locateHypervisor()
		if err != nil {
			return err
		}
		l, err := connect(cmd.Context(), os.Stderr)
		if err != nil {
			return err
		}
		defer l.Close()
		id := l.workflowID(spec.Locate(s))
		run, err := l.latest(cmd.Context(), id)
		if err != nil {
			return err
		}
		if run.id == "" {
			id = ""
		}
		tab := engine.Timeline
		if run.open {
			tab = engine.Details
		}
		address := l.UI(id, run.id, tab)
		if address == "" {
			return fault.Permanent("the shared Temporal's web UI is not known").Try("set DROVER_UI_URL to its address")
		}
		fmt.Println(address)
		if !*printOnly {
			return browse(l, address)
		}
		return nil
	}
	return cmd
}

// browse opens a page by way of a private file, since other users can read a command line and the address holds the token.
func browse(l link, address string) error {
	page, err := l.home.Redirect(address)
	if err != nil {
		return err
	}
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	if err := exec.Command(opener, page).Start(); err != nil {
		warn(os.Stderr, "no browser could be started, so open that address yourself")
	}
	return nil
}
