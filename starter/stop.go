package starter

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/workflows"
)

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop", Short: "Shut the stack's machines down, in the reverse order of `after`", Args: cobra.NoArgs}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	o := &operation{workflow: workflows.StopName, command: "stop"}
	cmd.Flags().DurationVar(&o.options.Grace, "timeout", 5*time.Minute, "how long each guest gets to shut down")
	cmd.Flags().BoolVar(&o.options.Force, "force", false, "cut the power of a guest that has not shut down by then")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if o.options.Grace <= 0 && !o.options.Force {
			return fault.Permanent("--timeout leaves the guests no time to shut down").Try("add --force to cut their power")
		}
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
		return printOutcome(s.Name, result, *asJSON, fmt.Sprintf("Stack %s is stopped.", s.Name))
	}
	return cmd
}
