package libvirt

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// domain looks a machine up by its UUID. It never uses the name, because someone else's domain could have that name.
func (c *conn) domain(m *record.Machine) (golibvirt.Domain, error) {
	id, err := parseUUID(m.UUID)
	if err != nil {
		return golibvirt.Domain{}, err
	}
	return c.DomainLookupByUUID(id)
}

func (c *conn) domainConfig(m *record.Machine) (golibvirt.Domain, *libvirtxml.Domain, error) {
	domain, err := c.domain(m)
	if err != nil {
		return domain, nil, err
	}
	doc, err := c.describeDomain(domain, golibvirt.DomainXMLInactive)
	return domain, doc, err
}

func (c *conn) describeDomain(domain golibvirt.Domain, flags golibvirt.DomainXMLFlags) (*libvirtxml.Domain, error) {
	return parseXML[libvirtxml.Domain](c.DomainGetXMLDesc(domain, flags))
}

// EnsureDomain implements provider.Machines. It defines a domain once, since defining it again would reset its metadata.
func (p *Provider) EnsureDomain(ctx context.Context, m provider.Machine) error {
	return p.write(ctx, p.slowTimeout, m.Pool, func(c *conn) error {
		domain, err := c.domain(m.Machine)
		if missing(err) {
			domain, err = p.define(c, m)
		}
		if err != nil {
			return err
		}
		state, err := c.inspect(m.Machine)
		if err != nil {
			return err
		}
		if state.Transient {
			if err := c.persist(domain, m.Machine, state.Progress); err != nil {
				return err
			}
		}
		if want := m.Profile.Hardware.Autostart; want != state.Autostart {
			if err := c.DomainSetAutostart(domain, map[bool]int32{true: 1}[want]); err != nil {
				return err
			}
		}
		if state.Power == provider.Running {
			return nil
		}
		return p.powerOn(c, domain, m.Machine, state, func() error { return c.reconfigure(domain, state, m) })
	})
}

func (p *Provider) define(c *conn, m provider.Machine) (golibvirt.Domain, error) {
	if err := c.checkName(m.Machine); err != nil {
		return golibvirt.Domain{}, err
	}
	caps, err := p.capabilities(c)
	if err != nil {
		return golibvirt.Domain{}, err
	}
	sharing, err := c.sharingFor(m.Profile)
	if err != nil {
		return golibvirt.Domain{}, err
	}
	var lookup error
	at := HostInfo{Accelerated: caps.accelerated, Sharing: sharing, Path: c.paths(&lookup)}
	if m.Model != nil {
		guests, err := p.guests(c)
		if err != nil {
			return golibvirt.Domain{}, err
		}
		at.Model = guests.Usable(*m.Model)
	}
	text, err := DomainXML(m, at)
	if err := errors.Join(lookup, err); err != nil {
		return golibvirt.Domain{}, err
	}
	domain, err := c.DomainDefineXML(text)
	if err != nil {
		return domain, fmt.Errorf("define domain %s: %w", m.Domain, err)
	}
	return domain, nil
}

// persist restores the definition of a domain that was undefined while it was running.
func (c *conn) persist(domain golibvirt.Domain, m *record.Machine, progress record.Progress) error {
	ours, err := xml.Marshal(newMetadata(metadataURI, m, progress))
	if err != nil {
		return err
	}
	return c.redefine(m, domain, func(doc *libvirtxml.Domain) { doc.Metadata = &libvirtxml.DomainMetadata{XML: string(ours)} })
}

// paths returns a function for HostInfo.Path. That function cannot return an error, so it adds its errors to *lookup.
func (c *conn) paths(lookup *error) func(record.Volume) string {
	return func(v record.Volume) string {
		path, err := c.volumePath(v)
		*lookup = errors.Join(*lookup, err)
		return path
	}
}

// redefine edits a domain's definition in one step, and keeps its metadata.
func (c *conn) redefine(m *record.Machine, domain golibvirt.Domain, edit func(*libvirtxml.Domain)) error {
	doc, err := c.describeDomain(domain, golibvirt.DomainXMLInactive|golibvirt.DomainXMLSecure)
	if err != nil {
		return err
	}
	edit(doc)
	text, err := doc.Marshal()
	if err != nil {
		return err
	}
	if _, err := c.DomainDefineXML(text); err != nil {
		return fmt.Errorf("change domain %s: %w", m.Domain, err)
	}
	return nil
}

// Shutdown implements provider.Machines.
func (p *Provider) Shutdown(ctx context.Context, m *record.Machine) error {
	return p.onDomain(ctx, m, func(c *conn, domain golibvirt.Domain) error {
		state, err := c.inspect(m)
		if err == nil && state.Power == provider.Paused {
			err = c.resume(domain, state)
		}
		if err != nil {
			return err
		}
		return ignoreStopped(c.DomainShutdown(domain))
	})
}

// PowerOff implements provider.Machines.
func (p *Provider) PowerOff(ctx context.Context, m *record.Machine) error {
	return p.onDomain(ctx, m, func(c *conn, domain golibvirt.Domain) error {
		if err := ignoreStopped(c.DomainDestroy(domain)); err != nil {
			return err
		}
		// DomainDestroy does nothing to a guest that is saved to disk. Remove the saved state, or the next start would resume it.
		if saved, err := c.DomainHasManagedSaveImage(domain, 0); err != nil || saved == 0 {
			return ignoreMissing(err)
		}
		return c.DomainManagedSaveRemove(domain, 0)
	})
}

// onDomain runs work on a machine's domain, with the slow timeout. It fails if the domain does not exist.
func (p *Provider) onDomain(ctx context.Context, m *record.Machine, work func(*conn, golibvirt.Domain) error) error {
	return p.do(ctx, p.slowTimeout, func(c *conn) error {
		domain, err := c.domain(m)
		if err != nil {
			return err
		}
		return work(c, domain)
	})
}
