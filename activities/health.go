package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/spec"
)

// HealthStep is the input of CheckHealth. Its State and Outcome are the Healer's.
type HealthStep struct {
	// Now is the workflow's time.
	Now      time.Time     `json:"now"`
	Settings spec.Heal     `json:"settings"`
	State    heal.State    `json:"state,omitzero"`
	Outcome  *heal.Outcome `json:"outcome,omitempty"`
	Step
}

// Health is the result of CheckHealth.
type Health struct {
	// Ended is true if the stack is gone, or its last `up` has not asked for this healer.
	Ended bool       `json:"ended,omitempty"`
	State heal.State `json:"state,omitzero"`
	// Repair is set if one is due.
	Repair *heal.Repair `json:"repair,omitempty"`
	// Interval is the time until the next check.
	Interval time.Duration `json:"interval,omitempty"`
}

// CheckHealth looks at every machine, and decides whether one needs a repair. It changes no machine, and takes no lock.
// The rules are applied here and not in the workflow, so a newer Drover can change them for a healer that is already running.
func (a *Activities) CheckHealth(ctx context.Context, in HealthStep) (Health, error) {
	view, err := try(ctx, a, in.Run, "health", func(t *attempt) (*heal.View, error) {
		lease, err := t.provider.Store.Lease(ctx, t.Stack.Name)
		if err != nil {
			return nil, err
		}
		if lease != nil && time.Now().Before(lease.Expires) {
			return &heal.View{Paused: "it gives way to " + lease.String()}, nil
		}
		return t.examine(ctx, func(string) bool { return true })
	})
	failure, failed := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case failed:
		view = &heal.View{Paused: "the state of the machines is unknown: " + failure.Message(), Refused: failure.NonRetryable()}
	case err != nil:
		return Health{}, err
	case view == nil:
		return Health{Ended: true}, nil
	}
	if in.Outcome != nil {
		in.State.AddOutcome(in.Settings, *in.Outcome)
	}
	repair := in.State.Decide(in.Settings, *view, in.Now)
	return Health{State: in.State, Repair: repair, Interval: in.State.Interval(in.Settings)}, nil
}

// examine reads the power of every machine, and runs the probes of those for which probed returns true.
// It returns nil if the record does not name this run's healer.
func (t *attempt) examine(ctx context.Context, probed func(hostname string) bool) (*heal.View, error) {
	rec, secret, err := t.provider.Store.Load(ctx, t.Stack.Name)
	if err == nil && t.provider.Cluster != nil { // A host that was away has an old copy, which must not end the healer.
		err = t.provider.Cluster.CheckMajority()
	}
	switch {
	case err != nil || rec == nil || rec.Heal == nil || rec.Heal.ID != t.Healing:
		return nil, err
	case rec.Restoring != "":
		return &heal.View{Paused: "the restore of snapshot " + rec.Restoring + " did not finish"}, nil
	}
	if rec, err = provider.CurrentRecord(ctx, t.provider.Driver, rec); err != nil {
		return nil, err
	}
	own, contacts := *t.provider, newContacts(t.provider.Dialer)
	own.Dialer = contacts
	s := &live.Stack{Provider: &own, Record: rec, Secret: secret}
	findings := s.Examine(ctx, live.Wanted{Stack: t.Stack, Texts: t.texts}, t.env, func(hostname string) bool { return rec.Heal.Applied && probed(hostname) })
	view := plan.Health(t.Stack, rec, findings, contacts.anyAnswered())
	for i := range view.Machines {
		view.Machines[i].Cause = t.redactor.Replace(view.Machines[i].Cause)
	}
	return &view, ctx.Err()
}
