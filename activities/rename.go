package activities

import (
	"context"

	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/templates"
)

// Rename stores the names that `moved` gives to existing machines. The record must then be whole, because the run may fail before Claim.
func (a *Activities) Rename(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		names, err := plan.NewNames(t.Stack, rec)
		if err != nil {
			return err
		}
		s, err := t.stack(ctx)
		if err != nil {
			return err
		}
		next := rec.Renamed(names)
		// Settings that are damaged stay as they are. Claim replaces them.
		if settings, err := rec.Checks.Open(s.Secret); err == nil && rec.Checks.Recorded() {
			settings.Rename(rec, names)
			next.Checks, _ = settings.Seal(s.Secret)
		}
		for i := range rec.Machines {
			if err := s.MovePrevious(ctx, &rec.Machines[i], &next.Machines[i]); err != nil {
				return err
			}
		}
		if next.Heal != nil { // The healer's stack file has the old names.
			next.Heal.Applied = false
		}
		*rec = *next
		return nil
	})
}

// RenameGuest gives a guest its machine's new hostname, and the variables that go with its new name.
func (a *Activities) RenameGuest(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		return w.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			if err := w.awaitJob(client, templates.RenameJob(w.live.ForGuest(w.self, w.want)), "the step", nil); err != nil {
				return err
			}
			return w.mark(ctx, state, func(p *record.Progress) { p.Name = w.self.Name().String() })
		})
	})
}
