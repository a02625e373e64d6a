package memory

import (
	"context"
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

var _ provider.Snapshots = (*Provider)(nil)

// Saved implements provider.Snapshots.
func (p *Provider) Saved(ctx context.Context, m *record.Machine) (saved provider.Saved, err error) {
	err = p.do(ctx, func() error {
		if d := p.domains[m.UUID]; d != nil {
			saved.Names = slices.Sorted(maps.Keys(d.snapshots))
		}
		return nil
	})
	return saved, err
}

// Pause implements provider.Snapshots.
func (p *Provider) Pause(ctx context.Context, m *record.Machine) error {
	return p.switchPower(ctx, m, provider.Running, provider.Paused)
}

// Resume implements provider.Snapshots.
func (p *Provider) Resume(ctx context.Context, m *record.Machine) error {
	return p.switchPower(ctx, m, provider.Paused, provider.Running)
}

func (p *Provider) switchPower(ctx context.Context, m *record.Machine, from, to provider.Power) error {
	return p.onDomain(ctx, m, func(d *domain) {
		if d.Power == from {
			d.Power = to
		}
	})
}

// TakeSnapshot implements provider.Snapshots.
func (p *Provider) TakeSnapshot(ctx context.Context, m *record.Machine, name string) error {
	return p.onDomain(ctx, m, func(d *domain) {
		if _, taken := d.snapshots[name]; !taken {
			d.snapshots[name] = d.State
		}
	})
}

// Revert implements provider.Snapshots.
func (p *Provider) Revert(ctx context.Context, m *record.Machine, name string) error {
	return p.do(ctx, func() error {
		d := p.domains[m.UUID]
		if d == nil || d.snapshots[name].Power == "" {
			return fault.Permanent("domain %s has no snapshot %s", m.Domain, name)
		}
		saved := d.snapshots[name]
		d.Power, d.CPUs, d.Memory, d.Progress = provider.Paused, saved.CPUs, saved.Memory, saved.Progress
		return nil
	})
}

// DropSnapshot implements provider.Snapshots.
func (p *Provider) DropSnapshot(ctx context.Context, m *record.Machine, name string) error {
	return p.do(ctx, func() error {
		if d := p.domains[m.UUID]; d != nil {
			delete(d.snapshots, name)
		}
		return nil
	})
}
