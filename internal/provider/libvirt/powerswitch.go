package libvirt

import (
	"context"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// PowerOn implements provider.PowerSwitch.
func (p *Provider) PowerOn(ctx context.Context, m *record.Machine, _ time.Duration) error {
	return p.write(ctx, p.slowTimeout, m.Pool, func(c *conn) error {
		domain, err := c.domain(m)
		if err != nil {
			return err
		}
		state, err := c.inspect(m)
		if err != nil || state.Power == provider.Running {
			return err
		}
		return p.powerOn(c, domain, m, state, func() error { return nil })
	})
}

// powerOn resumes or starts a machine that is not running. Before a start, it calls prepare.
func (p *Provider) powerOn(c *conn, domain golibvirt.Domain, m *record.Machine, state provider.State, prepare func() error) error {
	if state.Progress.Ready {
		state.Progress.Ready = false
		if err := c.saveProgress(domain, m, state.Progress); err != nil {
			return err
		}
	}
	switch state.Power {
	case provider.Paused:
		return c.resume(domain, state)
	case provider.Crashed: // its QEMU process may still exist
		if err := ignoreStopped(c.DomainDestroy(domain)); err != nil {
			return err
		}
	}
	// The remedy for a failed start depends on the host's security module, which is among its capabilities.
	if _, err := p.capabilities(c); err != nil {
		return err
	}
	if err := prepare(); err != nil {
		return err
	}
	return c.start(domain, m)
}

// LastRun implements provider.PowerSwitch. libvirt does not count a domain's starts, so this is the change time (ctime) of the
// root disk. That changes when libvirt gives the file to QEMU, and whenever the guest writes.
func (p *Provider) LastRun(ctx context.Context, m *record.Machine) (string, error) {
	const unknown = "unknown"
	return withConn(ctx, p, p.quickTimeout, func(c *conn) (string, error) {
		volumes := m.Volumes()
		if len(volumes) == 0 {
			return unknown, nil
		}
		doc, err := c.describeVolume(volumes[0])
		if err != nil || doc.Target == nil || doc.Target.Timestamps == nil {
			return unknown, ignoreMissingVolume(err)
		}
		return doc.Target.Timestamps.Ctime, nil
	})
}
