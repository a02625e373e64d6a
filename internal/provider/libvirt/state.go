package libvirt

import (
	"context"
	"fmt"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Inspect implements provider.Inspector.
func (p *Provider) Inspect(ctx context.Context, m *record.Machine) (provider.State, error) {
	return withConn(ctx, p, p.quickTimeout, func(c *conn) (provider.State, error) { return c.inspect(m) })
}

func (c *conn) inspect(m *record.Machine) (provider.State, error) {
	domain, doc, err := c.domainConfig(m)
	if err != nil {
		return absent, ignoreMissing(err)
	}
	return c.state(domain, doc, m)
}

var absent = provider.State{Power: provider.Absent}

func (c *conn) state(domain golibvirt.Domain, doc *libvirtxml.Domain, m *record.Machine) (provider.State, error) {
	code, reason, err := c.DomainGetState(domain, 0)
	if err != nil {
		return absent, ignoreMissing(err)
	}
	autostart, err := c.DomainGetAutostart(domain)
	if err != nil {
		return absent, ignoreMissing(err)
	}
	state := provider.State{Autostart: autostart == 1}
	state.CPUs, state.Memory = sizeOf(doc, m)
	state.Power, state.Why = power(golibvirt.DomainState(code), reason)
	if state.Power == provider.Stopped {
		saved, err := c.DomainHasManagedSaveImage(domain, 0)
		if err != nil {
			return absent, ignoreMissing(err)
		}
		// A saved guest has not shut down, so its size and its disks must not change. Report it as paused.
		if saved == 1 {
			state.Power, state.Why = provider.Paused, savedToDisk
		}
	}
	// Drover's own disks use QEMU's default error policy, which pauses a guest only when there is no space left.
	if state.Why == diskError && m.Adopted == nil && len(otherDisks(doc, m)) == 0 {
		state.PoolFull, state.Why = true, fmt.Sprintf("because storage pool %q is full", m.Pool)
	}
	if isLive(domain) {
		persistent, err := c.DomainIsPersistent(domain)
		if err != nil {
			return absent, ignoreMissing(err)
		}
		// The domain was undefined, which deleted its progress. The live XML only has the progress from when the domain started.
		if persistent == 0 {
			state.Transient, state.Progress = true, unknownProgress
			return state, nil
		}
	}
	state.Progress, err = readProgress(doc)
	return state, err
}

// isLive reports whether the domain had a QEMU process when it was looked up.
func isLive(domain golibvirt.Domain) bool { return domain.ID > 0 }

// sizeOf returns the CPUs and the bytes of memory that a definition gives the guest.
func sizeOf(doc *libvirtxml.Domain, m *record.Machine) (cpus int, memory int64) {
	cpus = int(doc.VCPU.Value)
	if doc.VCPU.Current > 0 && m.Adopted == nil { // `virsh setvcpus` can take some CPUs offline
		cpus = int(doc.VCPU.Current)
	}
	return cpus, int64(doc.Memory.Value) << 10 // libvirt always reports memory in KiB
}

// Reasons for a pause.
const (
	savedToDisk = "and saved to disk"
	asleep      = "in sleep mode"
	diskError   = "after a disk error: is its storage full?"
)

// resume lets a machine continue after it was paused, put to sleep or saved to disk.
func (c *conn) resume(domain golibvirt.Domain, state provider.State) error {
	switch state.Why {
	case savedToDisk:
		return c.DomainCreate(domain)
	case asleep:
		return c.DomainPmWakeup(domain, 0)
	}
	return c.DomainResume(domain)
}

func power(state golibvirt.DomainState, reason int32) (provider.Power, string) {
	switch state {
	case golibvirt.DomainShutoff:
		if golibvirt.DomainShutoffReason(reason) == golibvirt.DomainShutoffCrashed {
			return provider.Crashed, ""
		}
		return provider.Stopped, ""
	case golibvirt.DomainCrashed:
		return provider.Crashed, ""
	case golibvirt.DomainPmsuspended:
		return provider.Paused, asleep
	case golibvirt.DomainPaused:
		switch golibvirt.DomainPausedReason(reason) {
		case golibvirt.DomainPausedShuttingDown:
			return provider.Running, ""
		case golibvirt.DomainPausedIoerror:
			return provider.Paused, diskError
		case golibvirt.DomainPausedUnknown:
			return provider.Paused, "by QEMU: if KVM does not work on this host, set xml to \"<domain type='qemu'/>\""
		}
		return provider.Paused, ""
	}
	return provider.Running, ""
}
