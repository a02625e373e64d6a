package starter

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/workflows"
)

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop", Short: "Shut the stack's machines down, in the reverse order of `after`", Args: cobra.NoArgs}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	o := &operation{workflow: workflows.StopName, command: "stop"}
	addShutdownFlags(cmd, &o.options, 5*time.Minute)
	cmd.Flags().BoolVarP(&o.all, "yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, result, err := o.runLocated(cmd.Context(), flags, func(ctx context.Context) (*plan.Plan, error) {
			world, err := look(ctx, o.stack)
			if err != nil {
				return nil, err
			}
			return plan.Halt(o.stack.Name, o.options, world)
		})
		if err != nil {
			return err
		}
		return printOutcome(s, result, *asJSON, fmt.Sprintf("Stack %s is stopped.", s.Name))
	}
	return cmd
}

// addShutdownFlags is for each command that may shut a guest down.
func addShutdownFlags(cmd *cobra.Command, options *plan.Options, timeout time.Duration) {
	cmd.Flags().DurationVar(&options.Grace, "timeout", timeout, "how long each guest gets to shut down")
	cmd.Flags().BoolVar(&options.Force, "force", false, "cut the power of a guest that has not shut down within --timeout")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if options.Grace <= 0 && !options.Force {
			return fault.Permanent("--timeout leaves the guests no time to shut down").Try("add --force to cut their power")
		}
		return nil
	}
}
