package activities

import (
	"context"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/templates"
)

// WithoutGuests has stand-ins for some activities, for tests in which no guest runs. They store the same progress as the real
// ones, so that the next plan is right.
type WithoutGuests struct{ Activities *Activities }

// BeginProvisioning stores that the guest is up to date, and lists no steps.
func (g WithoutGuests) BeginProvisioning(ctx context.Context, in BeginStep) ([]templates.Step, error) {
	return nil, g.Activities.changeMachine(ctx, in.Step, func(m *machine) error {
		p, err := m.provisioner(ctx, in.Streams)
		if err != nil {
			return err
		}
		state, err := m.running(ctx)
		if err != nil {
			return err
		}
		p.load(state)
		if err := p.save(ctx, p.wanted.Begin(p.applied)); err != nil {
			return err
		}
		if err := p.complete(ctx, func(templates.Item) bool { return true }); err != nil {
			return err
		}
		return p.save(ctx, p.wanted.Finish(p.applied))
	})
}

// ReadOutputs takes each output's name as its value.
func (g WithoutGuests) ReadOutputs(ctx context.Context, in WaitStep) (WaitResult, error) {
	return g.mark(ctx, in, func(m *machine, p *record.Progress) {
		outputs := m.wanted[m.self.ID].Outputs
		p.Outputs, p.OutputDefinitions = map[string]string{}, plan.OutputDefinitions(m.live.Secret, m.texts, outputs)
		for _, output := range outputs {
			p.Outputs[output.Name] = m.live.KeepOutput(output.Name)
		}
	})
}

// ConfigureDevices stores that the guest is configured for its devices.
func (g WithoutGuests) ConfigureDevices(ctx context.Context, in WaitStep) (WaitResult, error) {
	return g.mark(ctx, in, func(_ *machine, p *record.Progress) { p.DevicesChanged = false })
}

// RenameGuest stores that the guest knows its new name.
func (g WithoutGuests) RenameGuest(ctx context.Context, in WaitStep) (WaitResult, error) {
	return g.mark(ctx, in, func(m *machine, p *record.Progress) { p.Name = m.self.Name().String() })
}

func (g WithoutGuests) mark(ctx context.Context, in WaitStep, edit func(*machine, *record.Progress)) (WaitResult, error) {
	return WaitResult{Done: true}, g.Activities.changeMachine(ctx, in.Step, func(m *machine) error {
		state, err := m.running(ctx)
		if err != nil {
			return err
		}
		return m.mark(ctx, state, func(p *record.Progress) { edit(m, p) })
	})
}
