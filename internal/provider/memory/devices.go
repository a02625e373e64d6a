package memory

import (
	"context"
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Plug implements provider.Devices.
func (p *Provider) Plug(ctx context.Context, m provider.Machine) error {
	return p.onDomain(ctx, m.Machine, func(d *domain) {
		if !d.live() {
			return
		}
		d.attachDevices(m)
		grow := func(name string, size int64) {
			if v := p.volumes[record.Volume{Pool: m.Pool, Name: name}]; v != nil {
				v.Size = max(v.Size, size)
			}
		}
		grow(m.Root, m.Profile.Size.Disk)
		for _, disk := range m.Profile.Hardware.Disks {
			grow(m.Disks[disk.Name], disk.Size)
		}
	})
}

// RemoveNIC implements provider.Devices.
func (p *Provider) RemoveNIC(ctx context.Context, _ *record.Record, m *record.Machine, index int) error {
	return p.do(ctx, func() error {
		if d := p.domains[m.UUID]; d != nil {
			d.nics = slices.DeleteFunc(d.nics, func(nic networkInterface) bool { return nic.mac == m.NICs[index].MAC })
		}
		return nil
	})
}
