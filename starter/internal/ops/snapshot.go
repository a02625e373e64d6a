package ops

import (
	"context"
	"time"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// DefaultSnapshot is the snapshot's name if the user gives none.
const DefaultSnapshot = "default"

// SaveSnapshot saves every machine in the snapshot that options.Snapshot names.
func SaveSnapshot(ctx context.Context, s *stack.Stack, options Options) (*Outcome, error) {
	return newOperation(workflows.SaveName, "snapshot save", options).runSnapshot(ctx, s, plan.SaveSnapshot)
}

// RestoreSnapshot returns every machine to the snapshot that options.Snapshot names.
func RestoreSnapshot(ctx context.Context, s *stack.Stack, options Options) (*Outcome, error) {
	return newOperation(workflows.RestoreName, "snapshot restore", options).runSnapshot(ctx, s, plan.RestoreSnapshot)
}

// DeleteSnapshot deletes the snapshot that options.Snapshot names.
func DeleteSnapshot(ctx context.Context, s *stack.Stack, options Options) (*Outcome, error) {
	return newOperation(workflows.DiscardName, "snapshot delete", options).runSnapshot(ctx, s, plan.DeleteSnapshot)
}

func (o *operation) runSnapshot(ctx context.Context, s *stack.Stack, makePlan func(string, plan.SnapshotState) (*plan.Plan, error)) (*Outcome, error) {
	return o.runLocated(ctx, s, func(ctx context.Context) (*plan.Plan, error) {
		state, err := observeSnapshots(ctx, o.stack)
		if err != nil {
			return nil, err
		}
		return makePlan(o.options.Snapshot, state)
	})
}

func observeSnapshots(ctx context.Context, s *spec.Stack) (plan.SnapshotState, error) {
	p, err := openStack(ctx, s.Name, s.Target)
	if err != nil {
		return plan.SnapshotState{}, err
	}
	defer p.Close()
	return live.ObserveSnapshots(ctx, p.Store, p.Driver, s)
}

// Snapshot describes one of a stack's snapshots.
type Snapshot struct {
	Name     string    `json:"name"`
	Taken    time.Time `json:"taken"`
	Machines int       `json:"machines"`
	// NotRestorable says why the snapshot cannot be restored. It is empty if it can.
	NotRestorable string `json:"obstacle"`
}

// Snapshots lists a stack's snapshots.
func Snapshots(ctx context.Context, s *stack.Stack) ([]Snapshot, error) {
	state, err := observeSnapshots(ctx, spec.Locate(s))
	if err != nil {
		return nil, err
	}
	listed := []Snapshot{}
	for _, snapshot := range state.Record.Snapshots {
		// Two snapshots have the same name while one is saved over the other, or after such a save failed. Only one of them counts.
		if snapshot.ID == state.Record.Snapshot(snapshot.Name).ID {
			listed = append(listed, Snapshot{Name: snapshot.Name, Taken: snapshot.Taken, Machines: len(snapshot.Machines), NotRestorable: plan.WhyNotRestorable(&snapshot, state)})
		}
	}
	return listed, nil
}
