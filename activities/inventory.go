package activities

import (
	"cmp"
	"context"

	"github.com/drover-vm/drover/internal/live"
)

// WriteInventory returns the stack's machines and saved outputs. If the worker runs on the user's host, it also writes their files.
// Otherwise the command that is waiting for the run writes the inventory from this result.
func (a *Activities) WriteInventory(ctx context.Context, in Step) (*live.MachineList, error) {
	return try(ctx, a, in.Run, "inventory", func(t *attempt) (*live.MachineList, error) {
		s, err := t.claimed.get(ctx, t.runState)
		if err == nil && len(s.Record.Hosts) > 0 { // Machines may have moved since.
			s, err = live.Load(ctx, t.provider, t.Stack.Name)
		}
		if err != nil {
			return nil, err
		}
		key := a.engine.SealKey()
		machines, err := s.ListMachines(ctx, key)
		if err == nil {
			err = s.AddSavedOutputs(ctx, machines, t.Stack, key)
		}
		if err == nil && t.Options.OnlyStart {
			machines.Recorded = t.Stack
		}
		if dir := a.engine.StackDir(cmp.Or(in.Run.For, in.Run.Workflow)); err == nil && dir != "" {
			err = machines.WriteInventory(t.Stack, key, dir)
		}
		return machines, err
	})
}
