package activities

import (
	"context"

	"github.com/drover-vm/drover/internal/live"
)

// WriteInventory returns the stack's machines, and writes the inventory if the worker is on the user's
// host. Elsewhere, the command that follows the run writes it from this result.
func (a *Activities) WriteInventory(ctx context.Context, in Step) (*live.Roster, error) {
	return try(ctx, a, in.Run, "inventory", func(t *attempt) (*live.Roster, error) {
		s, err := t.claimed.get(ctx, t.runState)
		if err != nil {
			return nil, err
		}
		key := a.engine.SealKey()
		roster, err := s.Roster(ctx, key)
		if dir := a.engine.StackDir(in.Run.Workflow); err == nil && dir != "" {
			err = roster.Deliver(t.Stack, key, dir)
		}
		return roster, err
	})
}
