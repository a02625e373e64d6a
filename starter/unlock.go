package starter

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

func unlockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unlock",
		Short: "Remove the lock of a run that is dead",
		Long: "Remove the lock that another engine holds on the stack. A dead holder's lock lapses by itself within two minutes.\n" +
			"A holder that is still alive stops at its next step.",
		Args: cobra.NoArgs,
	}
	flags := addStackFlags(cmd)
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		s, err := stack.Locate(flags.Options)
		if err != nil {
			return err
		}
		p, err := open(spec.Locate(s).Target)
		if err != nil {
			return err
		}
		defer p.Close()
		lease, err := p.Lease(ctx, s.Name)
		if err != nil {
			return err
		}
		if lease == nil {
			fmt.Printf("Stack %s is not locked.\n", s.Name)
			return nil
		}
		if !*yes {
			if err := confirm(ctx, "this takes the lock from "+lease.String(), "--yes"); err != nil {
				return err
			}
		}
		if err := p.Release(ctx, s.Name, lease.ID); err != nil {
			return err
		}
		fmt.Printf("Stack %s is unlocked.\n", s.Name)
		return nil
	}
	return cmd
}
