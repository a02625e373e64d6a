package activities

import (
	"context"
	"time"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
)

// Expiry is the input of the workflow that removes a stack when its ttl expires.
type Expiry struct {
	// Workflow is the workflow ID that the stack's operations use.
	Workflow string    `json:"workflow"`
	At       time.Time `json:"at"`
	// Delay is how long the workflow waited after its last failed attempt.
	Delay time.Duration `json:"delay,omitempty"`
	// Machines is the number of machines in the stack. It is 0 in format 1.
	Machines int `json:"machines,omitempty"`
	// Down is the request that removes the stack.
	Down Request `json:"down"`
}

// renewalWait is how long an expiry waits before it checks again, when a command is about to renew the ttl.
const renewalWait = 10 * time.Second

// RenewTTL restarts the stack's ttl, or cancels it if the stack file has none.
func (a *Activities) RenewTTL(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		if t.Stack.TTL == 0 {
			rec.Expires = time.Time{}
			return a.engine.CancelExpiry(ctx, in.Run.Workflow)
		}
		return a.expireAt(ctx, t, rec, time.Now().Add(t.Stack.TTL))
	})
}

// ExtendTTL extends the ttl when a run fails before it has recorded its own. It never makes the stack expire earlier.
func (a *Activities) ExtendTTL(ctx context.Context, in Step) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		_, err := a.extendTTL(ctx, t)
		return err
	})
}

// extendTTL moves the expiry to now plus the longer of the old and the new ttl, unless it is already later.
// It reports whether the stack has a ttl. If the stack has none, it does nothing.
func (a *Activities) extendTTL(ctx context.Context, t *attempt) (hasTTL bool, err error) {
	rec, _, err := t.provider.Store.Load(ctx, t.Stack.Name)
	if err != nil || rec == nil || rec.Expires.IsZero() || !plan.MayActFor(plan.OwnedBy(rec, t.Stack.Owner), t.Consent) {
		return false, err
	}
	ttl := max(rec.TTL, t.Stack.TTL)
	if t.Stack.TTL == 0 {
		ttl = max(ttl, time.Hour) // The run will cancel the ttl, and format 1 does not store its length.
	}
	return true, t.saveEdit(ctx, func(rec *record.Record) error {
		if at := time.Now().Add(ttl); at.After(rec.Expires) {
			return a.expireAt(ctx, t, rec, at)
		}
		return nil
	})
}

// expireAt sets the record's expiry, and starts the timer for it.
func (a *Activities) expireAt(ctx context.Context, t *attempt, rec *record.Record, at time.Time) error {
	rec.Expires = at.UTC()
	target := &spec.Stack{
		Version: spec.Version, Name: rec.Stack, Target: t.Stack.Target, Inventory: spec.Inventory{Path: t.Stack.Inventory.Path}, Sealed: seal.NewBox(),
	}
	target.Target.Without = nil // It was for this run only.
	return a.engine.SetExpiry(ctx, Expiry{
		Workflow: t.Workflow, At: rec.Expires, Machines: len(rec.Machines), Down: Request{Holder: t.Holder, Expired: rec.ID, Stack: target},
	})
}

// skipUnlessExpired returns an Outline with NothingToDo set if the stack must not be removed now.
// If the expiry is still due, it returns the zero Outline.
func (a *Activities) skipUnlessExpired(ctx context.Context, t *attempt) (Outline, error) {
	rec, _, err := t.provider.Store.Load(ctx, t.Stack.Name)
	skipped := Outline{Plan: &plan.Plan{}, NothingToDo: true}
	switch {
	case err != nil:
		return Outline{}, err
	case rec == nil || rec.ID != t.Expired || rec.Expires.IsZero():
	case time.Now().Before(rec.Expires):
		skipped.Expires, skipped.Machines = rec.Expires, len(rec.Machines)
	case a.engine.RenewalPending(t.Workflow):
		skipped.Expires, skipped.Machines = time.Now().Add(renewalWait).UTC(), len(rec.Machines)
	default:
		return Outline{}, nil
	}
	return skipped, nil
}

// endExpiry cancels the timer of a removed stack.
// If the timer itself removed the stack, endExpiry deletes the inventory instead, because no command is running to do that.
func (a *Activities) endExpiry(ctx context.Context, t *attempt, rec *record.Record) error {
	if t.Expired == "" {
		return a.engine.CancelExpiry(ctx, t.Workflow)
	}
	dir := a.engine.StackDir(t.Workflow)
	if dir == "" || rec == nil {
		return nil
	}
	var gone []string
	for _, m := range rec.Machines {
		gone = append(gone, m.Hostname)
	}
	return live.RemoveInventory(t.Stack.Inventory.Path, dir, gone)
}
