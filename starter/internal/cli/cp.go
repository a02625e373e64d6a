package cli

import (
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) cpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cp SOURCE... TARGET",
		Short: "Copy files and folders to or from a machine",
		Long: "Copy files and folders. Write MACHINE:PATH for a path in a guest. A relative PATH starts in the home folder.\n" +
			"If TARGET is a folder, or ends with /, the sources go into it. Otherwise TARGET is the name of the copy.\n" +
			"A file is replaced only when its copy is complete.",
		Example: "  drover cp site web-0:\n  drover cp --sudo app.conf web-0:/etc/\n  drover cp --sudo 'web-0:/var/log/*.log' logs/",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return fault.Permanent("`drover cp` needs a source and a target").Try("for example: drover cp notes.txt web-0:/tmp")
			}
			return nil
		},
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.ValidArgsFunction = completeLocation(source)
	asRoot := cmd.Flags().Bool("sudo", false, "read and write as root in the guest")
	cmd.Flags().BoolP("recursive", "r", false, "accepted, as in scp; folders are always copied with their contents")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM) // to delete the temporary files
		defer stop()
		copied, err := ops.Copy(ctx, *source, args, *asRoot, display.Live(a.Err))
		if err != nil && ctx.Err() != nil {
			return fault.Permanent("the copy was interrupted").Try("run it again")
		}
		if err != nil {
			return err
		}
		for _, name := range copied.Skipped {
			display.Warn(a.Err, fmt.Sprintf("skipped %q, which is a socket, a pipe or a device", name))
		}
		if *asJSON {
			return a.printJSON(copied)
		}
		target := args[len(args)-1]
		if machine, isHome := strings.CutSuffix(target, ":"); isHome {
			target = "the home folder on " + machine
		}
		fmt.Fprintf(a.Out, "Copied %s (%s) to %s\n", ops.Count(copied.Files+copied.Links, "file"), humanize.IBytes(uint64(copied.Bytes)), target)
		return nil
	}
	return cmd
}
