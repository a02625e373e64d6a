package libvirt

// This file has the steps of a move. movemark.go explains why it is safe to interrupt them.

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
)

var _ provider.Mover = (*Provider)(nil)

// undoTimeout limits the cleanup after a failed move. The next attempt does the rest.
const undoTimeout = 30 * time.Second

// moveStep names a point that a move has reached.
type moveStep string

// The steps, in order. The move of a stopped machine has neither stepBegun nor the next three.
const (
	stepMarked    moveStep = "marked"
	stepDefined   moveStep = "defined"
	stepCopied    moveStep = "copied"
	stepBegun     moveStep = "begun"
	stepPrepared  moveStep = "prepared"
	stepPerformed moveStep = "performed"
	stepFinished  moveStep = "finished"
	stepCommitted moveStep = "committed"
	stepResumed   moveStep = "resumed"
)

// moveSettings are what tests change about a move.
type moveSettings struct {
	// reached, if it is set, is called after each step.
	reached func(moveStep)
	// resendLimit replaces defaultResendLimit, unless it is zero.
	resendLimit int64
}

// mover is one attempt to move a machine.
type mover struct {
	provider.Move
	source, target *Provider
	// mirrorWrites makes the guest's disk writes wait until the target has them.
	mirrorWrites bool
	meter        *meter

	// read sets the following fields.
	domain golibvirt.Domain
	mark   moveMark
	// running is nil for a machine that is off.
	defined, running *libvirtxml.Domain
	volumes          []movedVolume
	lastRun          string
	// relocation adapts the machine's definitions to the target.
	relocation relocation

	// committing is set from the moment at which the target may have the true copy.
	committing bool
}

// MoveTo implements provider.Mover.
func (p *Provider) MoveTo(ctx context.Context, target provider.Driver, move provider.Move) error {
	other, err := asLibvirt(target)
	if err != nil {
		return err
	}
	meter := &meter{}
	defer meter.reportTo(ctx, move.Report)()
	err = (&mover{Move: move, source: p, target: other, meter: meter}).run(ctx)
	if errors.Is(err, errDisksTooBusy) {
		err = (&mover{Move: move, source: p, target: other, meter: meter, mirrorWrites: true}).run(ctx)
	}
	if err == nil {
		meter.total.Store(meter.done.Load())
	}
	return err
}

func asLibvirt(target provider.Driver) (*Provider, error) {
	other, ok := target.(*Provider)
	if !ok {
		return nil, fault.Permanent("the target of a move must be a libvirt host")
	}
	return other, nil
}

func (m *mover) reached(step moveStep) {
	if hook := m.source.moves.reached; hook != nil {
		hook(step)
	}
}

func (m *mover) run(ctx context.Context) error {
	if arrived, err := m.target.Arrived(ctx, m.To.Machine); arrived || err != nil {
		return err
	}
	// Do not delete a half-made copy if it is all that is left of the machine.
	if state, err := m.source.Inspect(ctx, m.From.Machine); err != nil {
		return err
	} else if state.Power == provider.Absent {
		return fault.Permanent("domain %s does not exist", m.From.Domain).Try("run `drover up`")
	}
	if err := m.target.Remove(ctx, m.To.Record, m.To.Machine); err != nil {
		return err
	}
	if err := m.source.EndMove(ctx, m.From.Machine); err != nil {
		return err
	}
	if err := m.read(ctx); err != nil {
		return err
	}
	err := m.transfer(ctx)
	if err != nil && !m.committing {
		m.undo(ctx)
	}
	return err
}

// read finds out what there is to move. It changes nothing.
func (m *mover) read(ctx context.Context) (err error) {
	const complete = golibvirt.DomainXMLSecure | golibvirt.DomainXMLMigratable
	err = m.source.onDomain(ctx, m.From.Machine, func(c *conn, domain golibvirt.Domain) error {
		state, err := c.inspect(m.From.Machine)
		switch {
		case err != nil:
			return err
		case state.Why == savedToDisk || state.Transient:
			return fault.Permanent("domain %s is saved to disk, or has no definition", domain.Name).Try("run `drover up` first")
		case isLive(domain) && !m.Live:
			return fault.Permanent("domain %s must be off for this move", domain.Name).Try("run the command again")
		}
		m.domain, m.mark = domain, moveMark{Attempt: rand.Text(), Running: state.Power == provider.Running, Autostart: state.Autostart}
		if m.defined, err = c.describeDomain(domain, complete|golibvirt.DomainXMLInactive); err != nil {
			return err
		}
		if isLive(domain) {
			if m.running, err = c.describeDomain(domain, 0); err != nil {
				return err
			}
		}
		if err := foreignFiles(m.From, m.defined, m.running); err != nil {
			return err
		}
		if m.relocation.from, err = m.source.guests(c); err != nil {
			return err
		}
		return m.readVolumes(c)
	})
	if err != nil {
		return err
	}
	if m.lastRun, err = m.source.LastRun(ctx, m.From.Machine); err != nil {
		return err
	}
	return m.target.do(ctx, m.target.slowTimeout, func(c *conn) (err error) {
		if err := c.checkName(m.To.Machine); err != nil {
			return err
		}
		// Remove has left this volume, because it is someone else's.
		if _, foreign, err := c.rootDisk(m.To.Record, m.To.Machine, false); err != nil || foreign {
			return cmp.Or(err, provider.NotOwned("volume", m.To.Root))
		}
		if m.relocation.to, err = m.target.guests(c); err != nil {
			return err
		}
		m.relocation.paths, err = c.pathsAfterMove(m.From, m.To)
		return err
	})
}

// transfer defines the target's domain before it creates a volume, because the domain proves to Remove that the volumes are ours.
func (m *mover) transfer(ctx context.Context) error {
	if err := m.source.do(ctx, m.source.slowTimeout, func(c *conn) error { return c.markLeaving(m.domain, m.mark) }); err != nil {
		return err
	}
	m.reached(stepMarked)
	if err := m.define(ctx); err != nil {
		return err
	}
	m.reached(stepDefined)
	if err := m.copyFiles(ctx); err != nil {
		return err
	}
	if m.running != nil {
		m.reached(stepCopied)
		return m.migrate(ctx)
	}
	if err := m.copySnapshots(ctx); err != nil {
		return err
	}
	m.reached(stepCopied)
	if lastRun, err := m.source.LastRun(ctx, m.From.Machine); err != nil {
		return err
	} else if state, err := m.source.Inspect(ctx, m.From.Machine); err != nil {
		return err
	} else if lastRun != m.lastRun || state.Power == provider.Running || state.Power == provider.Paused {
		return fault.Permanent("domain %s was started while its disks were being copied", m.From.Domain).Try("run the command again")
	}
	return m.commit(ctx)
}

func (m *mover) define(ctx context.Context) error {
	mark := m.mark
	mark.Incoming = true
	element, err := mark.element(moveURI)
	if err != nil {
		return err
	}
	doc := m.defined
	m.relocation.adapt(doc, m.From.Machine)
	m.relocation.apply(doc)
	doc.Metadata = &libvirtxml.DomainMetadata{XML: cmp.Or(doc.Metadata, &libvirtxml.DomainMetadata{}).XML + element}
	text, err := doc.Marshal()
	if err != nil {
		return err
	}
	return m.target.do(ctx, m.target.slowTimeout, func(c *conn) error {
		if _, err := c.DomainDefineXML(text); err != nil {
			return fmt.Errorf("define domain %s on the new host: %w", doc.Name, err)
		}
		return nil
	})
}

// commit makes the target's copy the true one, and resumes it. The guest is paused meanwhile, so a cancelled ctx does not stop it halfway.
func (m *mover) commit(ctx context.Context) error {
	// If the target is lost before this call has returned, the source can still be resumed at once.
	domain, err := withConn(ctx, m.target, m.target.quickTimeout, func(c *conn) (golibvirt.Domain, error) { return c.domain(m.To.Machine) })
	if err != nil {
		return err
	}
	m.committing = true
	return m.target.do(context.WithoutCancel(ctx), m.target.slowTimeout, func(c *conn) error {
		if err := c.commit(domain, m.mark); err != nil {
			return err
		}
		m.reached(stepCommitted)
		_, state, err := c.moveState(m.To.Machine)
		if err == nil {
			err = m.target.endMove(c, domain, state)
		}
		if err == nil {
			m.reached(stepResumed)
		}
		return err
	})
}

// undo lets the source run again, and removes the target's copy, unless another attempt has taken over. It ignores errors,
// because a host may be out of reach.
func (m *mover) undo(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	ours := func(p *Provider, at provider.Placed) bool {
		state, _ := withConn(ctx, p, p.quickTimeout, func(c *conn) (moveState, error) {
			_, state, err := c.moveState(at.Machine)
			return state, err
		})
		return state.Attempt == m.mark.Attempt
	}
	var sides sync.WaitGroup
	sides.Go(func() {
		if ours(m.source, m.From) {
			_ = m.source.EndMove(ctx, m.From.Machine)
		}
	})
	sides.Go(func() {
		if ours(m.target, m.To) {
			_ = m.target.Remove(ctx, m.To.Record, m.To.Machine)
		}
	})
	sides.Wait()
}

// copySnapshots tells the target's libvirt about the snapshots that are inside the disks.
func (m *mover) copySnapshots(ctx context.Context) error {
	type snapshot struct {
		doc   *libvirtxml.DomainSnapshot
		flags golibvirt.DomainSnapshotCreateFlags
	}
	snapshots, err := withConn(ctx, m.source, m.source.quickTimeout, func(c *conn) ([]snapshot, error) {
		handles, _, err := c.DomainListAllSnapshots(m.domain, 1, uint32(golibvirt.DomainSnapshotListTopological))
		if err != nil {
			return nil, err
		}
		return describeAll(handles, func(handle golibvirt.DomainSnapshot) (s snapshot, err error) {
			if s.doc, err = c.describeSnapshot(handle); err != nil {
				return s, err
			}
			current, err := c.DomainSnapshotIsCurrent(handle, 0)
			if current == 1 {
				s.flags = golibvirt.DomainSnapshotCreateCurrent
			}
			return s, err
		})
	})
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(snapshots, func(s snapshot) bool { return isExternal(s.doc) }); i >= 0 {
		return fault.Permanent("snapshot %s of domain %s is external, so it cannot move", snapshots[i].doc.Name, m.From.Domain).Try("delete the snapshot")
	}
	return m.target.onDomain(ctx, m.To.Machine, func(c *conn, domain golibvirt.Domain) error {
		for _, s := range snapshots {
			m.relocation.applyToSnapshot(s.doc)
			text, err := s.doc.Marshal()
			if err == nil {
				_, err = c.DomainSnapshotCreateXML(domain, text, uint32(s.flags|golibvirt.DomainSnapshotCreateRedefine))
			}
			if err != nil {
				return fmt.Errorf("define snapshot %s on the new host: %w", s.doc.Name, err)
			}
		}
		return nil
	})
}
