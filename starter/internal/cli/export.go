package cli

import (
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) imagesExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export GROUP|MACHINE -o FILE",
		Short: "Write a group's baked layer as one qcow2 file",
		Long: "Write a group's baked layer, with the image below it, as one qcow2 file that needs no other.\n" +
			"With a stack file, it is the newest layer that fits the file, even after `down`. Otherwise it is the layer that the machines were made from.",
		Example: "  drover images export web -o web.qcow2",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fault.Permanent("export needs one group or machine").Try("for example: drover images export web -o web.qcow2")
			}
			return nil
		},
	}
	source, asJSON, options := addStackFlags(cmd), addJSONFlag(cmd), ops.ExportOptions{}
	cmd.Flags().StringVarP(&options.Path, "output", "o", "", "the qcow2 `FILE` to write")
	cmd.Flags().BoolVar(&options.Force, "force", false, "overwrite the file if it exists")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if options.Path == "" || options.Path == standardOutput {
			return fault.Permanent("export needs a file to write").Try("add -o %s.qcow2", args[0])
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM) // to delete the temporary file and volume
		defer stop()
		options.Name, options.Report = args[0], a.interactive(ops.Options{}).Report
		exported, err := ops.Export(ctx, *source, options)
		if err != nil && ctx.Err() != nil && !fault.IsPermanent(err) {
			return fault.Permanent("the export was interrupted").Try("run it again")
		}
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(exported)
		}
		fmt.Fprintf(a.Out, "Wrote %s (%s) from %s.\n", exported.File, bytesText(exported.Bytes), exported.Layer)
		return nil
	}
	return cmd
}
