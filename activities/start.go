package activities

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// PlanStart lists the machines to start. Like PlanUp, it first extends the stack's ttl, and starts the stack's pools.
func (a *Activities) PlanStart(ctx context.Context, in Step) (Outline, error) {
	return a.planPower(ctx, in, plan.StartMachines)
}

// PlanRestart is like PlanStart, and also lists the machines to shut down first.
func (a *Activities) PlanRestart(ctx context.Context, in Step) (Outline, error) {
	return a.planPower(ctx, in, plan.RestartMachines)
}

func (a *Activities) planPower(ctx context.Context, in Step, makePlan plan.PowerOnFunc) (Outline, error) {
	return a.renewAndPlan(ctx, in, func(t *attempt) (Outline, error) {
		actual, pools, err := t.observeWithPoolsStarted(ctx)
		if err != nil {
			return Outline{}, err
		}
		p, err := makePlan(t.Stack, t.Options, actual)
		if err != nil {
			return Outline{}, err
		}
		p.Changes = slices.Insert(p.Changes, 0, pools...)
		if err = t.approve(ctx, actual, p); err == nil && actual.Record.Restoring != "" {
			err = t.saveEdit(ctx, func(rec *record.Record) error {
				rec.Restoring = ""
				return nil
			})
		}
		return Outline{Plan: p, Stopping: p.Stopping, Tasks: p.Tasks, Gateways: p.Gateways}, err
	})
}

// observeWithPoolsStarted starts the stack's pools if they are stopped, and then observes the stack. It also returns those changes.
func (t *attempt) observeWithPoolsStarted(ctx context.Context) (plan.Actual, []plan.Change, error) {
	observe := func() (plan.Actual, error) {
		return live.ObserveExisting(ctx, t.provider.Store, t.provider.Driver, t.Stack)
	}
	actual, err := observe()
	pools, ok := t.provider.Driver.(provider.Pools)
	if _, stopped := errors.AsType[provider.StoppedPools](err); !stopped || !ok {
		return actual, nil, err
	}
	p, err := plan.StartPoolsFirst(actual, err)
	if err != nil {
		return actual, nil, err
	}
	if err := t.checkConsent(p); err != nil {
		return actual, nil, err
	}
	for _, c := range p.Changes {
		if err := pools.EnsurePool(ctx, c.Name, actual.Record); err != nil {
			return actual, nil, err
		}
	}
	actual, err = observe()
	return actual, p.Changes, err
}

// PowerOn starts a machine as it is.
func (a *Activities) PowerOn(ctx context.Context, in Step) error {
	return a.changeMachine(ctx, in, func(m *machine) error {
		power, err := provider.PowerSwitchOf(m.provider.Driver)
		if err != nil {
			return err
		}
		if err := m.prepareStart(ctx); err != nil {
			return err
		}
		return power.PowerOn(ctx, m.self, m.want.Profile.Readiness.Timeout)
	})
}

// prepareStart updates the progress of a machine that is about to start. Even if the start fails, the machine is no longer off on purpose.
func (m *machine) prepareStart(ctx context.Context) error {
	state, _ := m.provider.Driver.Inspect(ctx, m.self) // the start itself reports what is wrong
	stopped, err := live.StoppedOnPurpose(ctx, m.provider.Driver, m.self, state)
	if err != nil {
		return err
	}
	oldHalt := m.oldHalt(ctx, state)
	return m.mark(ctx, state, func(p *record.Progress) {
		if p.OldHalt = oldHalt; stopped {
			p.Stopped = ""
		}
	})
}
