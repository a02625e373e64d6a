package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// PlanStop lists the machines to stop.
func (a *Activities) PlanStop(ctx context.Context, in Step) (Outline, error) {
	return try(ctx, a, in.Run, "record", func(t *attempt) (Outline, error) {
		actual, err := t.observe(ctx)
		if err != nil {
			return Outline{}, err
		}
		p, err := plan.StopMachines(t.Stack.Name, t.Options, actual)
		if err != nil {
			return Outline{}, err
		}
		return Outline{Plan: p, Tasks: p.Tasks}, t.approve(ctx, actual, p)
	})
}

// ShutDown asks a guest to stop, and waits until it has.
func (a *Activities) ShutDown(ctx context.Context, in WaitStep) (WaitResult, error) {
	var asked time.Time
	in.Last = false // Do not add hints about a failed boot: they do not explain a slow shutdown.
	return a.pollWith(ctx, in, in.finderForStop(), func(w *waiter, ctx context.Context) error {
		state, err := w.provider.Driver.Inspect(ctx, w.self)
		if err != nil || (state.Power != provider.Running && state.Power != provider.Paused) {
			return err
		}
		// A guest that is still booting ignores the request, so repeat it.
		if time.Since(asked) > 5*time.Second {
			err := w.provider.Driver.Shutdown(ctx, w.self)
			if errors.Is(err, provider.ErrNoPowerButton) {
				err = w.shutDownFromInside(ctx, state)
			}
			if err != nil {
				return err
			}
			asked = time.Now()
		}
		if state.PoolFull {
			return fmt.Errorf("the guest is paused %s", state.Why)
		}
		return errors.New("the guest has not shut down")
	})
}

// loginTimeout limits one attempt to log in to a guest and shut it down.
const loginTimeout = 30 * time.Second

// shutDownFromInside logs in to the guest, and runs `poweroff`. The hypervisor then notices by itself that the guest has stopped.
func (m *machine) shutDownFromInside(ctx context.Context, state provider.State) error {
	_, told := m.toldToStop.Load(m.self.UUID)
	err := m.tellToStop(ctx, state)
	switch {
	case err == nil || told: // A guest that is shutting down refuses new logins.
		return nil
	case !fault.IsPermanent(err):
		return fmt.Errorf("cannot log in to shut the guest down: %w", err)
	case m.Options.Force || m.Expired != "" || m.Repair != nil:
		return m.provider.Driver.PowerOff(ctx, m.self)
	}
	return fault.Permanent("cannot log in to shut the guest down: %w", err).
		Try("shut it down yourself, or run the same command with --force: the hypervisor then asks the guest, and cuts its power after about a minute")
}

func (m *machine) tellToStop(ctx context.Context, state provider.State) (err error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	address := live.Address(m.self, state)
	if !address.IsValid() {
		if address, err = m.provider.Driver.FindAddress(ctx, m.self); err != nil {
			return err
		}
	}
	client, err := m.login(ctx, address, state.Progress)
	if err != nil {
		return err
	}
	defer client.Close()
	if err = client.Shutdown(); err == nil || client.Lost() {
		m.toldToStop.Store(m.self.UUID, true)
		return nil
	}
	return err
}

// PowerOff cuts the power of a machine whose guest did not shut down.
func (a *Activities) PowerOff(ctx context.Context, in Step) error {
	return a.changeMachineWith(ctx, in, in.finderForStop(), func(m *machine) error {
		// A domain that was undefined by hand vanishes when it stops.
		if state, err := m.provider.Driver.Inspect(ctx, m.self); err != nil || state.Power == provider.Absent {
			return err
		}
		return m.provider.Driver.PowerOff(ctx, m.self)
	})
}

// MarkStopped records on the hypervisor that a machine is off because the user wants it to be.
func (a *Activities) MarkStopped(ctx context.Context, in Step) error {
	return a.changeMachineWith(ctx, in, (*attempt).currentMachine, func(m *machine) error {
		state, err := m.provider.Driver.Inspect(ctx, m.self)
		if err != nil {
			return err
		}
		run, err := live.LastRun(ctx, m.provider.Driver, m.self, state)
		if run == "" || err != nil {
			return err
		}
		return m.mark(ctx, state, func(p *record.Progress) { p.Stopped = run })
	})
}

// FindStopped returns the hostnames of the machines that are stopped on purpose.
func (a *Activities) FindStopped(ctx context.Context, in Step) ([]string, error) {
	return try(ctx, a, in.Run, "record", func(t *attempt) (names []string, err error) {
		actual, err := t.observe(ctx)
		if err != nil || actual.Record == nil {
			return nil, err
		}
		for _, m := range actual.Record.Machines {
			if actual.Survey.Machines[m.UUID].Progress.Stopped != "" {
				names = append(names, m.Hostname)
			}
		}
		return names, nil
	})
}

// SetClock waits until a resumed guest accepts a login, and sets its clock.
func (a *Activities) SetClock(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.pollWith(ctx, in, (*attempt).currentMachine, func(w *waiter, ctx context.Context) error {
		return w.withSSH(ctx, func(client *guest.Client, _ provider.State) error { return client.SetClock() })
	})
}
