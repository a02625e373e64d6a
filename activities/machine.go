package activities

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates"
)

// machine is an attempt at a step that works on one machine.
type machine struct {
	*attempt
	live *live.Stack
	self *record.Machine
	want live.Wanted
}

// finder looks up the machine that a step works on.
type finder func(t *attempt, ctx context.Context, hostname string) (*machine, error)

// machine finds a machine in the record that this run wrote. During a replacement, that is the new machine.
func (t *attempt) machine(ctx context.Context, hostname string) (*machine, error) {
	s, err := t.claimed.get(ctx, t.runState)
	if err != nil {
		return nil, err
	}
	return t.machineIn(s, hostname)
}

// currentMachine finds the machine that has this hostname now. During a replacement, that is the old machine until it is removed.
func (t *attempt) currentMachine(ctx context.Context, hostname string) (*machine, error) {
	return t.currentIn(ctx, &t.claimed, hostname)
}

// machineBeforeRun is like currentMachine, but uses the record from before this run changed it.
func (t *attempt) machineBeforeRun(ctx context.Context, hostname string) (*machine, error) {
	return t.currentIn(ctx, &t.beforeRun, hostname)
}

func (t *attempt) currentIn(ctx context.Context, cached *cachedStack, hostname string) (*machine, error) {
	s, err := cached.get(ctx, t.runState)
	if err != nil {
		return nil, err
	}
	m, err := t.machineIn(s, hostname)
	if err == nil {
		m.self, err = provider.CurrentMachine(ctx, t.provider.Driver, m.self)
	}
	return m, err
}

// finderForStop returns the finder for a step that stops a machine.
func (in Step) finderForStop() finder {
	if in.Leaving {
		return (*attempt).machineBeforeRun
	}
	return (*attempt).currentMachine
}

func (t *attempt) machineIn(s *live.Stack, hostname string) (*machine, error) {
	self := s.Record.Machine(hostname)
	if self == nil {
		return t.gatewayIn(s, hostname)
	}
	want := live.Wanted{Stack: t.Stack, Texts: t.texts}
	// Some operations have no stack file.
	if m, ok := t.wanted[self.ID]; ok {
		want.Profile = t.Stack.ProfileOf(m)
	} else if t.Repair != nil { // An `up` that did not finish has renamed the machine.
		want.Profile = &spec.Profile{Readiness: spec.Readiness{Timeout: plan.UnknownTimeout}}
	}
	return &machine{attempt: t, live: s, self: self, want: want}, nil
}

// resolve adds the values of the machine's deferred secrets to m.want. Call it before anything is rendered from the profile.
func (m *machine) resolve(ctx context.Context) error {
	if m.want.Profile == nil || len(m.want.Profile.Deferred) == 0 {
		return nil
	}
	err := m.live.Resolve(ctx, &m.want)
	m.redactor = m.want.Texts.Redactor()
	return err
}

// changeMachine is like change, for a step that works on one machine.
func (a *Activities) changeMachine(ctx context.Context, in Step, work func(*machine) error) error {
	return a.changeMachineWith(ctx, in, (*attempt).machine, work)
}

func (a *Activities) changeMachineWith(ctx context.Context, in Step, find finder, work func(*machine) error) error {
	return change(ctx, a, in.Run, "machine "+in.Machine, func(t *attempt) error {
		m, err := find(t, ctx, in.Machine)
		if err != nil {
			return err
		}
		return work(m)
	})
}

// EnsureVolumes creates a machine's disks.
func (a *Activities) EnsureVolumes(ctx context.Context, in Step) error {
	return a.changeMachine(ctx, in, func(m *machine) error {
		return m.provider.Driver.EnsureVolumes(ctx, m.live.ForProvider(m.self, m.want))
	})
}

// EnsureSeed renders what the guest reads at first boot, and stores it: a cloud-init disk, or Ignition's config.
func (a *Activities) EnsureSeed(ctx context.Context, in Step) error {
	return a.changeMachine(ctx, in, func(m *machine) error {
		if err := m.resolve(ctx); err != nil {
			return err
		}
		files, err := templates.Boot(m.live.ForGuest(m.self, m.want))
		if err != nil {
			return asPermanent(err)
		}
		return m.provider.Driver.EnsureSeed(ctx, m.live.ForProvider(m.self, m.want), files)
	})
}

// DomainStep is the input of EnsureDomain.
type DomainStep struct {
	// ThenReady is set if the machine is ready as soon as it has started. Marking it at once saves a step.
	ThenReady bool `json:"thenReady,omitempty"`
	Step
}

// DomainResult is the result of EnsureDomain.
type DomainResult struct {
	// Ready is true if the machine has been marked as ready.
	Ready bool `json:"ready,omitempty"`
}

// EnsureDomain defines a machine and starts it.
func (a *Activities) EnsureDomain(ctx context.Context, in DomainStep) (result DomainResult, err error) {
	err = a.changeMachine(ctx, in.Step, func(m *machine) error {
		if err := m.prepareStart(ctx); err != nil {
			return err
		}
		if err := m.resolve(ctx); err != nil { // Some providers render the seed now.
			return err
		}
		if err := m.provider.Driver.EnsureDomain(ctx, m.live.ForProvider(m.self, m.want)); err != nil {
			return err
		}
		result.Ready = in.ThenReady && m.markReady(ctx) == nil // After an error, MarkReady tries again, and reports it.
		return nil
	})
	return result, err
}

// MarkReady records on the hypervisor that a machine has passed every wait.
func (a *Activities) MarkReady(ctx context.Context, in Step) error {
	return a.changeMachine(ctx, in, func(m *machine) error { return m.markReady(ctx) })
}

func (m *machine) markReady(ctx context.Context) error {
	state, err := m.running(ctx)
	if err != nil {
		return err
	}
	applied, err := m.appliedBySeed(ctx, state.Progress)
	if err != nil {
		return err
	}
	return m.mark(ctx, state, func(p *record.Progress) {
		p.Finished, p.Ready, p.Unready, p.Stopped, p.Applied = true, true, "", "", applied
	})
}

// appliedBySeed returns what a machine has been given. For a new machine whose seed had everything, it notes what the record does not say:
// whether it has the user's own keys, and the values of the outputs that it uses.
func (m *machine) appliedBySeed(ctx context.Context, progress record.Progress) (*record.Applied, error) {
	if progress.Applied != nil || progress.Finished || m.want.Profile == nil ||
		len(m.want.Profile.UsedOutputs()) == 0 && !plan.Provisions(m.want.Profile) {
		return progress.Applied, nil
	}
	p, err := m.provisioner(ctx, "")
	if err != nil {
		return nil, err
	}
	return new(p.wanted.Applied(m.self, progress)), nil
}

// FailedStep is the input of MarkUnready.
type FailedStep struct {
	// Failure names the step that failed, and gives the cause.
	Failure string `json:"failure,omitempty"`
	Step
}

// maxFailureLength is the most characters of a failure that are stored in a machine's metadata.
const maxFailureLength = 500

// MarkUnready records that a machine has failed a step, and why.
func (a *Activities) MarkUnready(ctx context.Context, in FailedStep) error {
	return a.changeMachine(ctx, in.Step, func(m *machine) error {
		state, err := m.provider.Driver.Inspect(ctx, m.self)
		if err != nil || state.Power == provider.Absent {
			return err
		}
		return m.mark(ctx, state, func(p *record.Progress) {
			p.Ready, p.Unready = false, fmt.Sprintf("%.*s", maxFailureLength, in.Failure)
		})
	})
}

// running returns the machine's state. If the machine is not running, it returns a permanent error, because no wait could succeed.
func (m *machine) running(ctx context.Context) (provider.State, error) {
	state, err := m.provider.Driver.Inspect(ctx, m.self)
	if err != nil || state.Power == provider.Running {
		return state, err
	}
	if state.PoolFull {
		return state, provider.PoolFull(m.self.Pool, errors.New("the machine is paused until it can write to its disk"))
	}
	condition := string(state.Power)
	if state.Why != "" {
		condition += " " + state.Why
	}
	cause := fmt.Errorf("the machine is %s", condition)
	if state.Power == provider.Stopped && state.Why == "" {
		cause = errStopped
	}
	return state, fault.Permanent("%w", cause).Try("`drover up` %s it again", live.UpVerb(state.Power))
}

var errStopped = errors.New("the machine is stopped")

// mark applies edit to the machine's progress, and saves the result if it differs.
func (m *machine) mark(ctx context.Context, state provider.State, edit func(*record.Progress)) error {
	progress := state.Progress
	if edit(&progress); progress.Equal(state.Progress) {
		return nil
	}
	return m.provider.Driver.Mark(ctx, m.self, progress)
}

// asPermanent marks an error as permanent. Use it for errors from pure functions, which would fail the same way on a retry.
func asPermanent(err error) error {
	if fault.IsPermanent(err) {
		return err
	}
	return &fault.Error{Cause: err}
}
