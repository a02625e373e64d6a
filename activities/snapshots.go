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

// PlanSave checks that every machine can be saved, and that the user allows replacing any snapshot of the same name.
func (a *Activities) PlanSave(ctx context.Context, in Step) (Outline, error) {
	return a.planSnapshot(ctx, in, plan.SaveSnapshot)
}

// PlanRestore checks that the snapshot still matches the stack, and that the user accepts losing the machines' current state.
func (a *Activities) PlanRestore(ctx context.Context, in Step) (Outline, error) {
	return a.planSnapshot(ctx, in, plan.RestoreSnapshot)
}

// PlanDiscard checks that the user allows deleting the snapshot.
func (a *Activities) PlanDiscard(ctx context.Context, in Step) (Outline, error) {
	return a.planSnapshot(ctx, in, plan.DeleteSnapshot)
}

func (a *Activities) planSnapshot(ctx context.Context, in Step, planner func(string, plan.SnapshotState) (*plan.Plan, error)) (Outline, error) {
	return try(ctx, a, in.Run, "record", func(t *attempt) (Outline, error) {
		state, err := live.ObserveSnapshots(ctx, t.provider.Store, t.provider.Driver, t.Stack)
		if err != nil {
			return Outline{}, err
		}
		p, err := planner(t.Options.Snapshot, state)
		if err != nil {
			return Outline{}, err
		}
		return Outline{Plan: p, Tasks: p.Tasks}, t.approve(ctx, state.Actual, p)
	})
}

// OpenStep is the input of OpenSnapshot.
type OpenStep struct {
	// KeepOld keeps an existing complete snapshot of the same name, and adds a second entry for the new one.
	// If it is false, the existing snapshot is marked as incomplete.
	KeepOld bool `json:"beside,omitempty"`
	Step
}

// OpenSnapshot records a snapshot as incomplete. It runs before any machine's part of the snapshot changes.
func (a *Activities) OpenSnapshot(ctx context.Context, in OpenStep) error {
	return a.editRecord(ctx, in.Step, func(t *attempt, rec *record.Record) error {
		name := t.Options.Snapshot
		if !in.KeepOld {
			markIncomplete(rec, name)
		}
		// Reuse an entry that an interrupted run left, because machines may still have data under its tag.
		if rec.IncompleteSnapshot(name) == nil {
			old := rec.Snapshot(name)
			rec.Snapshots = append(rec.Snapshots, record.Snapshot{Name: name, Alternate: old != nil && !old.Alternate})
		}
		opened := rec.IncompleteSnapshot(name)
		opened.ID, opened.Taken, opened.Machines = in.Run.ID, time.Now().UTC(), nil
		return nil
	})
}

// markIncomplete marks the named snapshot as incomplete. DropSnapshot and ForgetSnapshot then remove it.
func markIncomplete(rec *record.Record, name string) {
	if snapshot := rec.Snapshot(name); snapshot != nil {
		snapshot.Complete = false
	}
}

// CloseSnapshot marks the snapshot as complete, and records each machine's hardware.
// The same write marks the older snapshot of that name as incomplete.
func (a *Activities) CloseSnapshot(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		i := slices.IndexFunc(rec.Snapshots, func(s record.Snapshot) bool { return s.ID == in.Run.ID })
		if i < 0 {
			return notInRecord("snapshot", t.Options.Snapshot)
		}
		actual, err := t.observe(ctx)
		if err == nil {
			markIncomplete(rec, t.Options.Snapshot)
			rec.Snapshots[i].Machines, rec.Snapshots[i].Complete = plan.Shapes(actual), true
		}
		return err
	})
}

// ForgetSnapshot removes the incomplete snapshots of that name from the record.
func (a *Activities) ForgetSnapshot(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		rec.Snapshots = slices.DeleteFunc(rec.Snapshots, func(s record.Snapshot) bool { return s.Name == t.Options.Snapshot && !s.Complete })
		return nil
	})
}

// BeginRestore records that a restore has started. Until EndRestore, the machines may be from different points in time.
func (a *Activities) BeginRestore(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		rec.Restoring = t.Options.Snapshot
		return nil
	})
}

// EndRestore records that every machine has been restored.
func (a *Activities) EndRestore(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(_ *attempt, rec *record.Record) error {
		rec.Restoring = ""
		return nil
	})
}

// Batch is the input of a step that works on Machine and, in a large stack, on Others too.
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

// Resume unpauses a machine, if it is paused.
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

// onParts calls work for each machine and each snapshot that the run names. complete selects the complete snapshot or the incomplete ones.
func (a *Activities) onParts(ctx context.Context, in Batch, complete bool, work func(provider.Snapshots, context.Context, *record.Machine, string) error) error {
	return a.onMachines(ctx, in, func(t *attempt) (machineWork, error) {
		s, err := t.stack(ctx) // the list of snapshots changes during the run
		if err != nil {
			return nil, err
		}
		snapshots := slices.DeleteFunc(s.Record.Snapshots, func(s record.Snapshot) bool { return s.Name != t.Options.Snapshot || s.Complete != complete })
		if complete && len(snapshots) == 0 {
			return nil, notInRecord("snapshot", t.Options.Snapshot)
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

// onMachines calls the function that prepare returns on each machine of a batch.
// It continues after a permanent error, so that one failed machine does not leave the others paused.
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
