package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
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

func (a *Activities) planSnapshot(ctx context.Context, in Step, planner func(string, plan.SnapshotState) (*plan.Plan, error)) (Outline, error) {
	return try(ctx, a, in.Run, "record", func(t *attempt) (Outline, error) {
		archive, err := live.ObserveSnapshots(ctx, t.provider.Store, t.provider.Driver, t.Stack)
		if err != nil {
			return Outline{}, err
		}
		p, err := planner(t.Options.Snapshot, archive)
		if err != nil {
			return Outline{}, err
		}
		return Outline{Plan: p, Tasks: p.Tasks}, t.approve(ctx, archive.Actual, p)
	})
}

// OpenStep is the input of OpenSnapshot.
type OpenStep struct {
	// KeepOld keeps a complete snapshot of that name, and lists a second one. Without it, the snapshot itself becomes incomplete.
	KeepOld bool `json:"beside,omitempty"`
	Step
}

// OpenSnapshot lists a snapshot as incomplete, before any machine's part of it changes.
func (a *Activities) OpenSnapshot(ctx context.Context, in OpenStep) error {
	return a.editRecord(ctx, in.Step, func(t *attempt, rec *record.Record) error {
		name := t.Options.Snapshot
		if !in.KeepOld {
			retire(rec, name)
		}
		// One that an interrupted run left is used again, since machines may still have parts under its tag.
		if rec.IncompleteSnapshot(name) == nil {
			old := rec.Snapshot(name)
			rec.Snapshots = append(rec.Snapshots, record.Snapshot{Name: name, Alternate: old != nil && !old.Alternate})
		}
		opened := rec.IncompleteSnapshot(name)
		opened.ID, opened.Taken, opened.Machines = in.Run.ID, time.Now().UTC(), nil
		return nil
	})
}

// retire marks the snapshot with that name as incomplete, which DropSnapshot and ForgetSnapshot then remove.
func retire(rec *record.Record, name string) {
	if snapshot := rec.Snapshot(name); snapshot != nil {
		snapshot.Complete = false
	}
}

// CloseSnapshot records that every machine is saved, and in what shape. The same write retires the snapshot that had the name.
func (a *Activities) CloseSnapshot(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		i := slices.IndexFunc(rec.Snapshots, func(s record.Snapshot) bool { return s.ID == in.Run.ID })
		if i < 0 {
			return unrecorded("snapshot", t.Options.Snapshot)
		}
		actual, err := t.observe(ctx)
		if err == nil {
			retire(rec, t.Options.Snapshot)
			rec.Snapshots[i].Machines, rec.Snapshots[i].Complete = plan.Shapes(actual), true
		}
		return err
	})
}

// ForgetSnapshot takes the incomplete snapshots with that name out of the record.
func (a *Activities) ForgetSnapshot(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		rec.Snapshots = slices.DeleteFunc(rec.Snapshots, func(s record.Snapshot) bool { return s.Name == t.Options.Snapshot && !s.Complete })
		return nil
	})
}

// BeginRestore records that the machines may be from different points in time, until EndRestore.
func (a *Activities) BeginRestore(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		rec.Restoring = t.Options.Snapshot
		return nil
	})
}

// EndRestore records that every machine is back at the snapshot.
func (a *Activities) EndRestore(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(_ *attempt, rec *record.Record) error {
		rec.Restoring = ""
		return nil
	})
}

// Batch is a step that, in a large stack, is done on further machines too.
type Batch struct {
	Others []string `json:"others,omitempty"`
	Step
}

// Pause freezes a machine.
func (a *Activities) Pause(ctx context.Context, in Batch) error {
	return a.onMachines(ctx, in, func(*attempt) (machineWork, error) {
		return func(p provider.Snapshots, m *record.Machine) error { return p.Pause(ctx, m) }, nil
	})
}

// Resume lets a machine run on, if it is paused.
func (a *Activities) Resume(ctx context.Context, in Batch) error {
	return a.onMachines(ctx, in, func(*attempt) (machineWork, error) {
		return func(p provider.Snapshots, m *record.Machine) error { return p.Resume(ctx, m) }, nil
	})
}

// TakeSnapshot saves a machine's memory and disks, as its part of the incomplete snapshot.
func (a *Activities) TakeSnapshot(ctx context.Context, in Batch) error {
	return a.onParts(ctx, in, false, provider.Snapshots.TakeSnapshot)
}

// Revert returns a machine to its part of the complete snapshot, and leaves it paused.
func (a *Activities) Revert(ctx context.Context, in Batch) error {
	return a.onParts(ctx, in, true, provider.Snapshots.Revert)
}

// DropSnapshot deletes a machine's part of each incomplete snapshot with that name.
func (a *Activities) DropSnapshot(ctx context.Context, in Batch) error {
	return a.onParts(ctx, in, false, provider.Snapshots.DropSnapshot)
}

type machineWork = func(provider.Snapshots, *record.Machine) error

// onParts does work on each machine's part of the complete snapshot with the run's name, or of the incomplete ones.
func (a *Activities) onParts(ctx context.Context, in Batch, complete bool, work func(provider.Snapshots, context.Context, *record.Machine, string) error) error {
	return a.onMachines(ctx, in, func(t *attempt) (machineWork, error) {
		s, err := t.stack(ctx) // the list of snapshots changes during the run
		if err != nil {
			return nil, err
		}
		snapshots := slices.DeleteFunc(s.Record.Snapshots, func(s record.Snapshot) bool { return s.Name != t.Options.Snapshot || s.Complete != complete })
		if complete && len(snapshots) == 0 {
			return nil, unrecorded("snapshot", t.Options.Snapshot)
		}
		return func(p provider.Snapshots, m *record.Machine) error {
			for _, snapshot := range snapshots {
				if err := work(p, ctx, m, snapshot.Tag()); err != nil {
					return err
				}
			}
			return nil
		}, nil
	})
}

// onMachines does the work that prepare returns on each machine of a batch. One that fails for good does not keep the others paused.
func (a *Activities) onMachines(ctx context.Context, in Batch, prepare func(*attempt) (machineWork, error)) error {
	return change(ctx, a, in.Run, "machine "+in.Machine, func(t *attempt) error {
		snapshots, err := provider.SnapshotsOf(t.provider.Driver)
		if err != nil {
			return err
		}
		work, err := prepare(t)
		if err != nil {
			return err
		}
		var failures []error
		for _, hostname := range append([]string{in.Machine}, in.Others...) {
			m, err := t.currentMachine(ctx, hostname)
			if err == nil {
				err = work(snapshots, m.self)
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
