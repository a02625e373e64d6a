package starter

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

func downCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Remove all that the stack owns",
		Long:  "Remove all that the stack owns, and check that it is gone. With --name, it needs no stack file.",
		Args:  cobra.NoArgs,
	}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	o := &operation{workflow: workflows.DownName, command: "down"}
	cmd.Flags().BoolVarP(&o.all, "yes", "y", false, "do not ask")
	addAutoApprove(cmd, &o.all)
	addShutdownFlags(cmd, &o.options, plan.DefaultGrace)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := stack.Locate(flags.Options)
		if err != nil {
			return err
		}
		result, err := o.down(cmd.Context(), s)
		if err != nil {
			return err
		}
		where := place(o.stack.Target, &result.Plan)
		if len(result.Changes) == 0 {
			return printOutcome(s, result, *asJSON, fmt.Sprintf("Stack %s had nothing to remove on %s.", s.Name, where))
		}
		return printOutcome(s, result, *asJSON, fmt.Sprintf("Stack %s is gone from %s.", s.Name, where))
	}
	return cmd
}

func (o *operation) down(ctx context.Context, s *stack.Stack) (*workflows.Result, error) {
	result, err := o.runAt(ctx, s, func(ctx context.Context) (*plan.Plan, error) {
		world, err := look(ctx, o.stack)
		if err != nil {
			return nil, err
		}
		return plan.Down(o.options, world)
	})
	if err != nil {
		return nil, err
	}
	var gone []string
	for _, c := range result.Changes {
		if c.Kind == plan.Machine {
			gone = append(gone, c.Name)
		}
	}
	return result, live.Withdraw(s.Inventory.Path, o.home.StackDir(stackID(s.Name, o.stack.Target)), gone)
}
