package activities

import (
	"context"
	"time"

	"github.com/drover-vm/drover/internal/live"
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
	// Down is the request that removes the stack.
	Down Request `json:"down"`
}

// RenewTTL starts the stack's ttl anew, or ends it if the stack file has none.
func (a *Activities) RenewTTL(ctx context.Context, in Step) error {
	return a.editRecord(ctx, in, func(t *attempt, rec *record.Record) error {
		if t.Stack.TTL == 0 {
			rec.Expires = time.Time{}
			return a.engine.CancelExpiry(ctx, in.Run.Workflow)
		}
		rec.Expires = time.Now().Add(t.Stack.TTL).UTC()
		where := &spec.Stack{
			Version: spec.Version, Name: rec.Stack, Target: t.Stack.Target, Inventory: spec.Inventory{Path: t.Stack.Inventory.Path}, Sealed: seal.NewBox(),
		}
		return a.engine.SetExpiry(ctx, Expiry{Workflow: in.Run.Workflow, At: rec.Expires, Down: Request{Holder: t.Holder, Expired: rec.ID, Stack: where}})
	})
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
	return live.Withdraw(t.Stack.Inventory.Path, dir, gone)
}
