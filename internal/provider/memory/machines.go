package memory

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

type domain struct {
	provider.State
	generation int
	name       string
	volumes    []record.Volume
	nics       []networkInterface
	snapshots  map[string]provider.State
}

// networkInterface is a domain's interface. network is empty for a bridge.
type networkInterface struct{ mac, network string }

func (d *domain) live() bool { return d.Power == provider.Running || d.Power == provider.Paused }

// onDomain runs work on a machine that must exist.
func (p *Provider) onDomain(ctx context.Context, m *record.Machine, work func(*domain)) error {
	return p.do(ctx, func() error {
		d := p.domains[m.UUID]
		if d == nil {
			return fault.Permanent("domain %s does not exist", m.Domain)
		}
		work(d)
		return nil
	})
}

func (p *Provider) observe(rec *record.Record, m *record.Machine) provider.Observed {
	seen := provider.Observed{State: p.state(m)}
	root := p.volumes[record.Volume{Pool: m.Pool, Name: m.Root}]
	switch {
	case root == nil:
	case seen.Power == provider.Absent && (root.Format != "qcow2" || root.backing != baseName(rec, m) || p.usedByConflictingDomain(m, m.Volumes()[0])):
		seen.ForeignDisk = true
	default:
		seen.Disk = root.Size
	}
	d := p.domains[m.UUID]
	for _, name := range slices.Sorted(maps.Keys(m.Disks)) {
		disk := record.Volume{Pool: m.Pool, Name: m.Disks[name]}
		if v := p.volumes[disk]; v != nil {
			if seen.Disks == nil {
				seen.Disks = map[string]int64{}
			}
			seen.Disks[name] = v.Size
		}
		if d != nil && !slices.Contains(d.volumes, disk) {
			seen.LostDisks = append(seen.LostDisks, name)
		}
	}
	for i, nic := range m.NICs {
		if d != nil && slices.ContainsFunc(d.nics, func(has networkInterface) bool { return has.mac == nic.MAC }) {
			continue
		}
		if d != nil {
			seen.LostNICs = append(seen.LostNICs, nic.MAC)
		}
		if i > 0 {
			seen.RemovedNICs = append(seen.RemovedNICs, i)
		}
	}
	return seen
}

// conflictingDomain returns a domain that has the machine's name but a different UUID, or nil.
func (p *Provider) conflictingDomain(m *record.Machine) *domain {
	for uuid, d := range p.domains {
		if d.name == m.Domain && uuid != m.UUID {
			return d
		}
	}
	return nil
}

// usedByConflictingDomain reports whether a volume is used by another domain that has the machine's name.
func (p *Provider) usedByConflictingDomain(m *record.Machine, v record.Volume) bool {
	other := p.conflictingDomain(m)
	return other != nil && slices.Contains(other.volumes, v)
}

func baseName(rec *record.Record, m *record.Machine) string {
	if base := rec.Base(m.Image); base != nil {
		return base.Volume.Name
	}
	return ""
}

func (p *Provider) state(m *record.Machine) provider.State {
	if d := p.domains[m.UUID]; d != nil {
		return d.State
	}
	return provider.State{Power: provider.Absent}
}

// EnsureVolumes implements provider.Machines.
func (p *Provider) EnsureVolumes(ctx context.Context, m provider.Machine) error {
	return p.do(ctx, func() error {
		if p.conflictingDomain(m.Machine) != nil {
			return provider.NotOwned("domain", m.Domain)
		}
		if err := p.ensureRoot(m); err != nil {
			return err
		}
		images := map[string]provider.Image{m.Console: {Format: "raw"}}
		for _, disk := range m.Profile.Hardware.Disks {
			if name, recorded := m.Disks[disk.Name]; recorded {
				images[name] = provider.Image{Format: "qcow2", Size: disk.Size}
			}
		}
		for name, image := range images {
			if v := (record.Volume{Pool: m.Pool, Name: name}); p.volumes[v] == nil {
				p.generation++
				p.volumes[v] = &volume{Image: image, generation: p.generation}
			} else if d := p.domains[m.UUID]; d == nil || !d.live() {
				p.volumes[v].Size = max(p.volumes[v].Size, image.Size)
			}
		}
		return nil
	})
}

func (p *Provider) ensureRoot(m provider.Machine) error {
	root, seen := m.Volumes()[0], p.observe(m.Record, m.Machine)
	switch {
	case seen.ForeignDisk:
		return provider.NotOwned("volume", m.Root)
	case seen.Disk == 0 && seen.Power != provider.Absent:
		return provider.VolumeGone(root)
	case seen.Disk == 0:
		if base := m.Record.Base(m.Image); base != nil && p.volumes[base.Volume] == nil {
			return provider.VolumeGone(base.Volume)
		}
		return p.put(root, &volume{Image: provider.Image{Format: "qcow2", Size: m.RootSize()}, backing: baseName(m.Record, m.Machine), digest: m.UUID})
	case seen.Power != provider.Running && seen.Power != provider.Paused:
		p.volumes[root].Size = max(seen.Disk, m.Profile.Size.Disk)
	}
	return nil
}

// EnsureSeed implements provider.Machines.
func (p *Provider) EnsureSeed(ctx context.Context, m provider.Machine, files []provider.File) error {
	return p.do(ctx, func() error {
		seed := record.Volume{Pool: m.Pool, Name: m.Seed}
		switch {
		case p.conflictingDomain(m.Machine) != nil:
			return provider.NotOwned("domain", m.Domain)
		case p.domains[m.UUID] != nil && p.volumes[seed] != nil:
			return nil
		}
		return p.put(seed, &volume{Image: provider.Image{Format: "raw"}, seedOf: m.UUID, files: slices.Clone(files)})
	})
}

// EnsureDomain implements provider.Machines.
func (p *Provider) EnsureDomain(ctx context.Context, m provider.Machine) error {
	p.starting.Lock()
	time.Sleep(p.StartTime)
	p.starting.Unlock()
	return p.do(ctx, func() error {
		if p.domains[m.UUID] == nil {
			if err := p.define(m); err != nil {
				return err
			}
		}
		d := p.domains[m.UUID]
		d.Autostart = m.Profile.Hardware.Autostart
		if d.Power == provider.Running {
			return nil
		}
		d.Progress.Ready = false
		if d.Power != provider.Paused {
			d.CPUs, d.Memory = m.Profile.Size.CPUs, m.Profile.Size.Memory
			p.generation++
			d.generation = p.generation
			d.attachDevices(m)
		}
		for _, nic := range d.nics {
			if nic.network != "" && !p.networks[nic.network].Active {
				return fault.Permanent("start domain %s: network %s does not exist", d.name, nic.network)
			}
		}
		d.Power, d.Why = provider.Running, ""
		return nil
	})
}

func (p *Provider) define(m provider.Machine) error {
	if p.conflictingDomain(m.Machine) != nil {
		return provider.NotOwned("domain", m.Domain)
	}
	for _, v := range m.Volumes() {
		if p.volumes[v] == nil {
			return provider.VolumeGone(v)
		}
	}
	d := &domain{name: m.Domain, snapshots: map[string]provider.State{}}
	d.Power = provider.Stopped
	p.domains[m.UUID] = d
	return nil
}

func (d *domain) attachDevices(m provider.Machine) {
	d.volumes, d.nics = m.Volumes(), nil
	for _, nic := range m.NICs {
		n := m.Record.Network(nic.Network)
		d.nics = append(d.nics, networkInterface{nic.MAC, cmp.Or(n.Existing, n.Name)})
	}
}

// Inspect implements provider.Inspector.
func (p *Provider) Inspect(ctx context.Context, m *record.Machine) (state provider.State, err error) {
	err = p.do(ctx, func() error {
		state = p.state(m)
		return nil
	})
	return state, err
}

// Mark implements provider.Machines.
func (p *Provider) Mark(ctx context.Context, m *record.Machine, progress record.Progress) error {
	return p.onDomain(ctx, m, func(d *domain) { d.Progress = progress })
}

// Shutdown implements provider.Machines. The machine stops at once.
func (p *Provider) Shutdown(ctx context.Context, m *record.Machine) error { return p.PowerOff(ctx, m) }

// PowerOff implements provider.Machines.
func (p *Provider) PowerOff(ctx context.Context, m *record.Machine) error {
	return p.onDomain(ctx, m, func(d *domain) {
		if d.live() {
			d.Power = provider.Stopped
		}
	})
}

// Remove implements provider.Machines.
func (p *Provider) Remove(ctx context.Context, rec *record.Record, m *record.Machine) error {
	return p.do(ctx, func() error {
		volumes := m.Volumes()
		if p.observe(rec, m).ForeignDisk {
			volumes = volumes[1:]
		}
		for _, v := range volumes {
			if !p.usedByConflictingDomain(m, v) {
				delete(p.volumes, v)
			}
		}
		delete(p.domains, m.UUID)
		return nil
	})
}

// FindAddress implements provider.Inspector.
func (p *Provider) FindAddress(ctx context.Context, m *record.Machine) (address netip.Addr, err error) {
	err = p.onDomain(ctx, m, func(*domain) { address = p.addresses[m.UUID] })
	return address, err
}

// Console implements provider.Inspector. A machine's log is one line that names it.
func (p *Provider) Console(ctx context.Context, m *record.Machine) (log []byte, err error) {
	err = p.do(ctx, func() error {
		if p.domains[m.UUID] != nil {
			log = fmt.Appendf(nil, "%s login:\n", m.Hostname)
		}
		return nil
	})
	return log, err
}
