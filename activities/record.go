package activities

import (
	"context"
	"slices"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
)

// editRecord runs a step that edits the stack's record and saves it.
func (a *Activities) editRecord(ctx context.Context, in Step, edit func(*attempt, *record.Record) error) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		return t.saveEdit(ctx, func(rec *record.Record) error { return edit(t, rec) })
	})
}

// saveEdit reads the record, edits it, and stores it if the run still has the lock.
func (t *attempt) saveEdit(ctx context.Context, edit func(*record.Record) error) error {
	s, err := t.stack(ctx)
	if err != nil {
		return err
	}
	if err := edit(s.Record); err != nil {
		return err
	}
	if err := t.checkLock(ctx); err != nil {
		return err
	}
	return t.provider.Store.Save(ctx, s.Record, s.Secret)
}

// recordIDs saves the IDs of the objects that a plan has seen.
// The run then acts only on those objects, even if a step is retried after one of them was deleted.
func (t *attempt) recordIDs(ctx context.Context, actual plan.Actual) error {
	if actual.Stored == nil || !actual.Survey.RecordIDs(actual.Stored) {
		return nil
	}
	return t.saveEdit(ctx, func(rec *record.Record) error {
		actual.Survey.RecordIDs(rec)
		return nil
	})
}

// RecordDisks records which extra disks exist now, so that a later run can tell a deleted disk from one that was never created.
// It also records the ID of each new object, if the provider assigns IDs.
func (a *Activities) RecordDisks(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		actual, err := t.observe(ctx)
		if err != nil {
			return err
		}
		for i := range rec.Machines {
			m := &rec.Machines[i]
			made := append(plan.MadeDisks(m, actual.Survey.Machines[m.UUID].Disks), m.MadeDisks...)
			slices.Sort(made)
			m.MadeDisks = slices.Compact(made)
		}
		actual.Survey.RecordIDs(rec)
		return nil
	})
}
