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

// Expiry is the input of the workflow that waits out a stack's ttl.
type Expiry struct {
	// Workflow is the ID under which the stack's operations run.
	Workflow string    `json:"workflow"`
	At       time.Time `json:"at"`
	// Delay is how long it paused after its last try failed.
	Delay time.Duration `json:"delay,omitempty"`
	// Machines is how many the stack has. It is 0 in format 1.
	Machines int `json:"machines,omitempty"`
	// Down is the request that removes the stack.
	Down Request `json:"down"`
}

// renewalWait is how soon an expiry checks again, when a command is about to renew the stack.
const renewalWait = 10 * time.Second

// RenewTTL starts the stack's ttl anew, or ends it if the stack file has none.
func (a *Activities) RenewTTL(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		if t.Stack.TTL == 0 {
			rec.Expires = time.Time{}
			return a.engine.CancelExpiry(ctx, in.Run.Workflow)
		}
		return a.expireAt(ctx, t, rec, time.Now().Add(t.Stack.TTL))
	})
}

// ExtendTTL is for a run that fails before it has recorded its ttl. It never brings the expiry nearer.
func (a *Activities) ExtendTTL(ctx context.Context, in Step) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		_, err := a.extendTTL(ctx, t)
		return err
	})
}

// extendTTL gives a stack that has a ttl the longer of its old and its new one, from now. It reports whether the stack has one.
func (a *Activities) extendTTL(ctx context.Context, t *attempt) (timed bool, err error) {
	rec, _, err := t.provider.Store.Load(ctx, t.Stack.Name)
	if err != nil || rec == nil || rec.Expires.IsZero() || !plan.MayActFor(plan.OwnedBy(rec, t.Stack.Owner), t.Consent) {
		return false, err
	}
	ttl := max(rec.TTL, t.Stack.TTL)
	if t.Stack.TTL == 0 {
		ttl = max(ttl, time.Hour) // the run is to end the ttl, and format 1 does not say how long it was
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
	where := &spec.Stack{
		Version: spec.Version, Name: rec.Stack, Target: t.Stack.Target, Inventory: spec.Inventory{Path: t.Stack.Inventory.Path}, Sealed: seal.NewBox(),
	}
	return a.engine.SetExpiry(ctx, Expiry{
		Workflow: t.Workflow, At: rec.Expires, Machines: len(rec.Machines), Down: Request{Holder: t.Holder, Expired: rec.ID, Stack: where},
	})
}

// spare returns an Outline that is Spared, unless the expiry is still due.
func (a *Activities) spare(ctx context.Context, t *attempt) (Outline, error) {
	rec, _, err := t.provider.Store.Load(ctx, t.Stack.Name)
	spared := Outline{Plan: &plan.Plan{}, NothingToDo: true}
	switch {
	case err != nil:
		return Outline{}, err
	case rec == nil || rec.ID != t.Expired || rec.Expires.IsZero():
	case time.Now().Before(rec.Expires):
		spared.Expires, spared.Machines = rec.Expires, len(rec.Machines)
	case a.engine.RenewalPending(t.Workflow):
		spared.Expires, spared.Machines = time.Now().Add(renewalWait).UTC(), len(rec.Machines)
	default:
		return Outline{}, nil
	}
	return spared, nil
}

// endExpiry stops the timer of a stack that is gone. If the timer itself removed it, no command is there to take away its inventory.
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
