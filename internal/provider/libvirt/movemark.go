package libvirt

// This file decides which of a moving machine's two copies is the true one.
//
// Before anything is copied, both domains get a mark in their definitions, and neither starts with its host.
// QEMU on the target receives the guest, and keeps it paused. One call then commits the move: it adds a second element
// to the target's definition. Only after that is the guest resumed there. libvirt never resumes a source that has sent everything.

import (
	"context"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

const (
	moveURI = "urn:drover:move"
	// abortPause is how often Drover asks libvirt to stop a migration, until it has stopped.
	abortPause = 200 * time.Millisecond
)

// moveMark is in the definition of both copies during a move.
type moveMark struct {
	XMLName xml.Name
	// Attempt is random. With it, a late call from an earlier attempt cannot commit or undo this one.
	Attempt  string `xml:"attempt,attr"`
	Incoming bool   `xml:"incoming,attr"`
	// Running and Autostart are what the true copy gets back at the end.
	Running   bool `xml:"running,attr"`
	Autostart bool `xml:"autostart,attr"`
}

// commitURI is the namespace of the element that commits the attempt.
func (m moveMark) commitURI() string { return moveURI + ":" + m.Attempt }

// element returns the mark as XML.
func (m moveMark) element(namespace string) (string, error) {
	m.XMLName = xml.Name{Space: namespace, Local: "move"}
	text, err := xml.Marshal(m)
	return string(text), err
}

// moveState is what a definition says about a move. The zero moveState means that there is none.
type moveState struct {
	moveMark
	committed bool
	// namespaces has that of each element that a move has added, the mark's first.
	namespaces []string
}

func moveStateOf(doc *libvirtxml.Domain) (state moveState, err error) {
	if doc.Metadata == nil {
		return state, nil
	}
	var all struct {
		Mark   moveMark                     `xml:"urn:drover:move move"`
		Others []struct{ XMLName xml.Name } `xml:",any"`
	}
	if err := xml.Unmarshal([]byte("<metadata>"+doc.Metadata.XML+"</metadata>"), &all); err != nil {
		return state, fmt.Errorf("read the metadata of domain %s: %w", doc.Name, err)
	}
	if state.moveMark = all.Mark; state.Attempt != "" {
		state.namespaces = []string{moveURI}
	}
	for _, other := range all.Others {
		if strings.HasPrefix(other.XMLName.Space, moveURI+":") {
			state.namespaces = append(state.namespaces, other.XMLName.Space)
		}
	}
	state.committed = state.Incoming && slices.Contains(state.namespaces, state.commitURI())
	return state, nil
}

func (c *conn) moveState(m *record.Machine) (golibvirt.Domain, moveState, error) {
	domain, doc, err := c.domainConfig(m)
	if err != nil {
		return domain, moveState{}, err
	}
	state, err := moveStateOf(doc)
	return domain, state, err
}

// setElement puts an element in the metadata of a domain's definition. With no element, it removes the one in that namespace.
func (c *conn) setElement(domain golibvirt.Domain, namespace string, element ...string) error {
	return c.DomainSetMetadata(domain, int32(golibvirt.DomainMetadataElement), element,
		golibvirt.OptString{"move"}, golibvirt.OptString{namespace}, golibvirt.DomainAffectConfig)
}

// markLeaving marks the source. It turns autostart off, or a reboot of this host after the commit would start a second guest.
func (c *conn) markLeaving(domain golibvirt.Domain, mark moveMark) error {
	element, err := mark.element("") // libvirt adds the namespace
	if err == nil {
		err = c.setElement(domain, moveURI, element)
	}
	if err != nil || !mark.Autostart {
		return err
	}
	return c.DomainSetAutostart(domain, 0)
}

// commit makes the target's copy the true one.
func (c *conn) commit(domain golibvirt.Domain, mark moveMark) error {
	return c.setElement(domain, mark.commitURI(), "<arrived/>")
}

// Arrived implements provider.Mover.
func (p *Provider) Arrived(ctx context.Context, m *record.Machine) (bool, error) {
	return withConn(ctx, p, p.quickTimeout, func(c *conn) (bool, error) {
		domain, state, err := c.moveState(m)
		switch {
		case err != nil:
			return false, ignoreMissing(err)
		case state.committed && !isLive(domain):
			// A commit can be delayed until Remove has begun to delete the copy. The guest has not run here then.
			pool, err := p.surveyPool(c, m.Pool)
			if err == nil && !pool.Active {
				err = hostplan.PoolStopped(m.Pool)
			}
			return pool.Volumes[m.Root], err
		case state.Attempt != "":
			return state.committed, nil
		}
		// Without a definition, this is either a guest that someone has undefined, or the QEMU of an attempt that is being removed.
		if persistent, err := c.DomainIsPersistent(domain); err != nil || persistent == 1 {
			return err == nil, ignoreMissing(err)
		}
		code, _, err := c.DomainGetState(domain, 0)
		return err == nil && golibvirt.DomainState(code) == golibvirt.DomainRunning, ignoreMissing(err)
	})
}

// EndMove implements provider.Mover.
func (p *Provider) EndMove(ctx context.Context, m *record.Machine) error {
	return p.do(ctx, p.slowTimeout, func(c *conn) error {
		domain, state, err := c.moveState(m)
		if err == nil {
			err = c.stopFolderPools(m)
		}
		if err == nil {
			err = p.endMove(c, domain, state)
		}
		if err := ignoreMissing(err); err != nil {
			return err
		}
		return p.removeSocketFolder(ctx, c, m)
	})
}

// endMove gives the true copy back what the move took from it, and then removes its mark.
func (p *Provider) endMove(c *conn, domain golibvirt.Domain, state moveState) error {
	if state.Incoming && !state.committed {
		return fmt.Errorf("domain %s has not arrived on this host, so it must not run here", domain.Name)
	}
	if state.Attempt != "" && !state.Incoming {
		if err := p.abortMigration(c, domain); err != nil {
			return err
		}
	}
	if state.Running {
		code, _, err := c.DomainGetState(domain, 0)
		if err == nil && golibvirt.DomainState(code) == golibvirt.DomainPaused {
			err = ignoreStopped(c.DomainResume(domain))
		}
		if err != nil {
			return fmt.Errorf("resume domain %s: %w", domain.Name, err)
		}
	}
	if state.Autostart {
		if err := c.DomainSetAutostart(domain, 1); err != nil {
			return err
		}
	}
	for _, namespace := range state.namespaces {
		if err := c.setElement(domain, namespace); err != nil {
			return err
		}
	}
	return nil
}

// abortMigration returns once the domain has no job. After a cut link, that takes until libvirt drops the connection that began the job.
func (p *Provider) abortMigration(c *conn, domain golibvirt.Domain) error {
	for deadline := time.Now().Add(p.slowTimeout); time.Now().Before(deadline); time.Sleep(abortPause) {
		if err := c.DomainAbortJob(domain); err != nil {
			return ignoreStopped(err) // "no job is active" has the same code
		}
	}
	return fmt.Errorf("the last migration of domain %s has not stopped yet", domain.Name)
}
