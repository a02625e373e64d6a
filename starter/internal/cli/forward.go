package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) forwardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forward MACHINE [LOCAL:]PORT...",
		Short: "Bring a machine's ports to this computer",
		Long: "Listen on 127.0.0.1, and pass each TCP connection to a port of the machine, over SSH. It runs until Ctrl-C.\n" +
			"This also reaches a service that listens only on the guest's loopback. If the guest restarts, Drover connects again.\n" +
			"LOCAL is the port on this computer. The default is the same as PORT, and 0 takes any free port.",
		Example: "  drover forward db 5432\n  drover forward web-0 8080:80 8443:443",
		Args: needsMachine(func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				return fault.Permanent("`drover forward` needs a port").Try("for example, 8080:80 brings the guest's port 80 to 127.0.0.1:8080")
			}
			if _, err := ops.ParsePortPair(args[0]); err == nil {
				return fault.Permanent("`drover forward` needs the machine first, and then the ports").Try("for example: drover forward web-0 %s", args[0])
			}
			return nil
		}),
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.ValidArgsFunction = completeMachine(source)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		pairs := make([]ops.PortPair, len(args)-1)
		for i, text := range args[1:] {
			if pairs[i], err = ops.ParsePortPair(text); err != nil {
				return err
			}
		}
		ready := func(ports []ops.Forwarded) error {
			defer fmt.Fprintln(a.Err, "Press Ctrl-C to stop forwarding.")
			if *asJSON {
				return a.printJSON(ports)
			}
			for _, p := range ports {
				fmt.Fprintf(a.Out, "%s -> %s:%d\n", p.Local, p.Machine, p.Port)
			}
			return nil
		}
		err = ops.WithExisting(cmd.Context(), *source, func(s ops.Existing) error {
			return s.Forward(cmd.Context(), args[0], pairs, ready, display.Lines(a.Err))
		})
		if cmd.Context().Err() != nil {
			return exitStatus(interrupted) // Ctrl-C is the usual way to stop, so it needs no message
		}
		return err
	}
	return cmd
}
