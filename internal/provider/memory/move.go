package memory

import (
	"context"
	"errors"
	"maps"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

var _ provider.Mover = (*Provider)(nil)

// whyMoving is the State.Why of a machine that a move has paused.
const whyMoving = "by a move"

// processor is that of every machine.
var processor = hostplan.Processor{MachineType: "pc"}

// needs returns nil for a nil domain.
func (d *domain) needs() *hostplan.Needs {
	if d == nil {
		return nil
	}
	needs := &hostplan.Needs{Processor: processor}
	for name := range d.snapshots {
		needs.Snapshots = append(needs.Snapshots, hostplan.Snapshot{Name: name, Processor: processor})
	}
	return needs
}

// ImageDigest implements provider.Mover.
func (p *Provider) ImageDigest(ctx context.Context, image record.Base) (digest string, err error) {
	v, err := p.copyOf(ctx, image.Volume)
	return v.digest, err
}

func (p *Provider) copyOf(ctx context.Context, name record.Volume) (copied volume, err error) {
	err = p.do(ctx, func() error {
		if p.volumes[name] == nil {
			return provider.VolumeGone(name)
		}
		copied = *p.volumes[name]
		return nil
	})
	return copied, err
}

// CopyImage implements provider.Mover.
func (p *Provider) CopyImage(ctx context.Context, image record.Base, target provider.Driver, to record.Base, report func(done, total int64)) error {
	v, err := p.copyOf(ctx, image.Volume)
	if err != nil {
		return err
	}
	if to.Parent != nil {
		v.backing = to.Parent.Volume.Name
	}
	report(v.Size, v.Size)
	other := target.(*Provider)
	return other.do(ctx, func() error { return other.put(to.Volume, &v) })
}

// MoveTo implements provider.Mover. It makes one call for each phase of a migration, so that a test can interrupt it between them.
func (p *Provider) MoveTo(ctx context.Context, target provider.Driver, move provider.Move) error {
	other, from, to := target.(*Provider), move.From, move.To
	if arrived, err := other.Arrived(ctx, to.Machine); arrived || err != nil {
		return err
	}
	if err := errors.Join(other.Remove(ctx, to.Record, to.Machine), p.EndMove(ctx, from.Machine)); err != nil {
		return err
	}
	for i, name := range from.Volumes() {
		v, err := p.copyOf(ctx, name)
		if i == 0 {
			v.backing = baseName(to.Record, to.Machine)
		}
		if err == nil {
			err = other.do(ctx, func() error { return other.put(to.Volumes()[i], &v) })
		}
		if err != nil {
			return err
		}
	}
	var sent domain
	var refusal error
	err := p.onDomain(ctx, from.Machine, func(d *domain) {
		if sent = *d; d.live() && (!move.Live || len(d.snapshots) > 0) {
			refusal = fault.Permanent("domain %s cannot move while it runs", d.name)
		} else if d.Power == provider.Running {
			d.Power, d.Why = provider.Paused, whyMoving
		}
	})
	if err = errors.Join(err, refusal); err != nil {
		return err
	}
	sent.volumes, sent.snapshots = to.Volumes(), maps.Clone(sent.snapshots)
	move.Report(1, 1)
	return other.do(ctx, func() error { return other.receive(to, &sent) })
}

func (p *Provider) receive(to provider.Placed, d *domain) error {
	if base := to.Record.Base(to.Image); base != nil && p.volumes[base.Volume] == nil {
		return provider.VolumeGone(base.Volume)
	}
	for _, nic := range d.nics {
		if nic.network != "" && !p.networks[nic.network].Active {
			return fault.Permanent("network %s does not exist", nic.network)
		}
	}
	p.domains[to.UUID] = d
	return nil
}

// Arrived implements provider.Mover.
func (p *Provider) Arrived(ctx context.Context, m *record.Machine) (bool, error) {
	state, err := p.Inspect(ctx, m)
	return err == nil && state.Power != provider.Absent, err
}

// EndMove implements provider.Mover.
func (p *Provider) EndMove(ctx context.Context, m *record.Machine) error {
	return p.do(ctx, func() error {
		if d := p.domains[m.UUID]; d != nil && d.Why == whyMoving {
			d.Power, d.Why = provider.Running, ""
		}
		return nil
	})
}
