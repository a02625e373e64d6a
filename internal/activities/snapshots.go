package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// PlanSave checks that every machine can be saved, and that any snapshot of that name may go.
func (a *Activities) PlanSave(ctx context.Context, in Step) (Outline, error) {
	return a.planSnapshot(ctx, in, plan.SaveSnapshot)
}

// PlanRestore checks that the snapshot still fits the stack, and that the machines' present state may go.
func (a *Activities) PlanRestore(ctx context.Context, in Step) (Outline, error) {
	return a.planSnapshot(ctx, in, plan.RestoreSnapshot)
}

// PlanDiscard checks that the snapshot may go.
func (a *Activities) PlanDiscard(ctx context.Context, in Step) (Outline, error) {
	return a.planSnapshot(ctx, in, plan.DeleteSnapshot)
}

func (a *Activities) planSnapshot(ctx context.Context, in Step, planner func(string, plan.Archive) (*plan.Plan, error)) (Outline, error) {
	return try(ctx, a, in.Run, "record", func(t *attempt) (Outline, error) {
		archive, err := plan.LookAtSnapshots(ctx, t.provider, t.Stack)
		if err != nil {
			return Outline{}, err
		}
		p, err := planner(t.Options.Snapshot, archive)
		if err != nil {
			return Outline{}, err
		}
		return Outline{Plan: p, Tasks: p.Tasks}, t.checkConsent(p)
	})
}

// OpenSnapshot lists the snapshot as incomplete, before any machine's part of it changes.
func (a *Activities) OpenSnapshot(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		t.unlist(rec)
		rec.Snapshots = append(rec.Snapshots, record.Snapshot{Name: t.Options.Snapshot, ID: in.Run.ID, Taken: time.Now().UTC()})
		return nil
	})
}

// CloseSnapshot records that every machine is saved, and in what shape.
func (a *Activities) CloseSnapshot(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		snapshot := rec.Snapshot(t.Options.Snapshot)
		if snapshot == nil {
			return unrecorded("snapshot", t.Options.Snapshot)
		}
		world, err := plan.Look(ctx, t.provider, t.Stack)
		if err == nil {
			snapshot.Machines, snapshot.Complete = plan.Shapes(world), true
		}
		return err
	})
}

// ForgetSnapshot takes the snapshot out of the record.
func (a *Activities) ForgetSnapshot(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		t.unlist(rec)
		return nil
	})
}

func (t *attempt) unlist(rec *record.Record) {
	rec.Snapshots = slices.DeleteFunc(rec.Snapshots, func(s record.Snapshot) bool { return s.Name == t.Options.Snapshot })
}

// Batch is a step that, in a large stack, is done on further machines too.
type Batch struct {
	Others []string `json:"others,omitempty"`
	Step
}

// Pause freezes a machine.
func (a *Activities) Pause(ctx context.Context, in Batch) error {
	return a.onSnapshots(ctx, in, func(p provider.Snapshots, m *record.Machine, _ string) error { return p.Pause(ctx, m) })
}

// Resume lets a machine run on, if it is paused.
func (a *Activities) Resume(ctx context.Context, in Batch) error {
	return a.onSnapshots(ctx, in, func(p provider.Snapshots, m *record.Machine, _ string) error { return p.Resume(ctx, m) })
}

// TakeSnapshot saves a machine's memory and disks.
func (a *Activities) TakeSnapshot(ctx context.Context, in Batch) error {
	return a.onSnapshots(ctx, in, func(p provider.Snapshots, m *record.Machine, name string) error { return p.TakeSnapshot(ctx, m, name) })
}

// Revert returns a machine to its saved state, and leaves it paused.
func (a *Activities) Revert(ctx context.Context, in Batch) error {
	return a.onSnapshots(ctx, in, func(p provider.Snapshots, m *record.Machine, name string) error { return p.Revert(ctx, m, name) })
}

// DropSnapshot deletes a machine's part of the snapshot.
func (a *Activities) DropSnapshot(ctx context.Context, in Batch) error {
	return a.onSnapshots(ctx, in, func(p provider.Snapshots, m *record.Machine, name string) error { return p.DropSnapshot(ctx, m, name) })
}

// onSnapshots does work on each machine of a batch. One that fails for good does not keep the others paused.
func (a *Activities) onSnapshots(ctx context.Context, in Batch, work func(p provider.Snapshots, m *record.Machine, name string) error) error {
	return change(ctx, a, in.Run, "machine "+in.Machine, func(t *attempt) error {
		snapshots, err := provider.SnapshotsOf(t.provider)
		if err != nil {
			return err
		}
		var failures []error
		for _, hostname := range append([]string{in.Machine}, in.Others...) {
			m, err := t.incumbent(ctx, hostname)
			if err == nil {
				err = work(snapshots, m.self, t.Options.Snapshot)
			}
			if err != nil && len(in.Others) > 0 {
				err = fmt.Errorf("%s: %w", hostname, err)
			}
			if err != nil && !fault.IsPermanent(err) {
				return err
			}
			failures = append(failures, err)
		}
		return errors.Join(failures...)
	})
}
