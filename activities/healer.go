package activities

import (
	"context"
	"time"

	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/record"
)

// Healer is the input of the workflow that keeps a stack's machines up.
// It has its own copy of the stack, because the run that started it leaves Temporal's retention long before it ends.
type Healer struct {
	// Workflow is the workflow ID that the stack's operations use.
	Workflow string     `json:"workflow"`
	State    heal.State `json:"state,omitzero"`
	// Interval is the time until the next check, if that is longer than `every`.
	Interval time.Duration `json:"interval,omitempty"`
	// Outcome is that of the last repair, until the next check has added it to State.
	Outcome *heal.Outcome `json:"outcome,omitempty"`
	Request
}

// HealerID returns the workflow ID of a stack's healer, given the stack's.
func HealerID(stackID string) string { return stackID + "+heal" }

// SetHealing starts the healer that the run has just recorded, in place of any older one. If the stack file has no `heal`, it ends the healer.
func (a *Activities) SetHealing(ctx context.Context, in Step) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		s, err := t.stack(ctx)
		if err != nil {
			return err
		}
		if s.Record.Heal == nil {
			return a.engine.CancelHealer(ctx, t.Workflow)
		}
		stack := *t.Stack
		stack.Owner, stack.Target.Without = "", nil // The user has agreed to act for the stack's owner, and --without was for this run only.
		return a.engine.SetHealer(ctx, Healer{Workflow: t.Workflow, Request: Request{Holder: t.Holder, Healing: s.Record.Heal.ID, Stack: &stack}})
	})
}

// MarkApplied records that every machine is as the stack file says. Until then, the healer only starts machines.
func (a *Activities) MarkApplied(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(_ *attempt, rec *record.Record) error {
		if rec.Heal != nil {
			rec.Heal.Applied, rec.Heal.Repairing = true, nil
		}
		return nil
	})
}

// endHealing is the first change of `down`. If that run is interrupted, no healer then starts the machines that it has shut down.
func (a *Activities) endHealing(ctx context.Context, t *attempt, stored *record.Record) error {
	if stored == nil || stored.Heal == nil {
		return nil
	}
	if err := a.engine.CancelHealer(ctx, t.Workflow); err != nil {
		return err
	}
	return t.saveEdit(ctx, func(rec *record.Record) error {
		rec.Heal = nil
		return nil
	})
}
