package plan

import (
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// This file plans the removal of what a host has, but should not: the old copy of a machine that has moved, the new copy of a move that
// did not finish, and a machine that was given up while its host was out of reach.

// leftovers plans the removal of those that are in reach. The others stay in the record.
func (p *planner) leftovers() {
	remove := func(m *record.Machine, cost Cost, reason string) {
		p.change(Change{Action: Remove, Kind: Leftover, Name: m.Hostname, ID: m.UUID, Host: m.Host(), Cost: cost, Reasons: []string{reason}})
	}
	for _, left := range p.old.Leftovers {
		switch m := &left.Machine; {
		case p.Survey.OutOfReach(m.Host()):
			p.kept = append(p.kept, left)
		case left.Unconfirmed:
			remove(m, LosesData, "only this host's own copy of the record lists it, so the stack was changed on both sides of a partition")
		default:
			remove(m, Live, "the stack no longer has it there")
		}
	}
	for _, m := range p.old.Machines {
		if p.hasNotArrived(&m) {
			remove(m.Arrived(), Live, "its move did not finish")
			p.plan.Changes[len(p.plan.Changes)-1].Unfinished = true
		}
	}
}

// hasNotArrived reports whether a machine has a move that is known not to have arrived. The record has no move that is known to have.
func (p *planner) hasNotArrived(m *record.Machine) bool {
	return m.Destination != nil && (!p.unknown(m) || !p.Survey.OutOfReach(record.HostOf(m.Destination.Pool)))
}

// abandon makes leftovers of a machine that is unknown, on every host that may have something of it.
func (p *planner) abandon(m *record.Machine) {
	if p.kept = append(p.kept, m.AsLeftover()); m.Destination != nil && !p.hasNotArrived(m) {
		p.kept = append(p.kept, m.Arrived().AsLeftover())
	}
	if m.Replaces != nil && p.Survey.OutOfReach(m.Replaces.Host()) {
		p.kept = append(p.kept, m.Replaces.AsLeftover())
	}
}

// Cleanup says what to remove, in the order of its fields, and which record to store then.
type Cleanup struct {
	// Plan has the changes that may need consent.
	*Plan
	Machines []record.Machine
	// Moved lists the true copies of the machines that had two.
	Moved []record.Machine
	// Hosts names the hosts that leave the stack. Its networks and saved logs there are removed.
	Hosts []string
	// Images lists those to remove that are not cached.
	Images []record.Base
}

// ClearLeftovers returns the cleanup that removes the leftovers, and ends each move that has not arrived.
func ClearLeftovers(actual Actual) (Cleanup, error) {
	p, cleanup := clearLeftovers(actual)
	_, err := p.result()
	return cleanup, err
}

func clearLeftovers(actual Actual) (*planner, Cleanup) {
	p := newPlanner(actual)
	p.leftovers()
	next := *actual.Stored
	next.Machines, next.Leftovers = slices.Clone(next.Machines), p.kept
	p.plan.Record = &next
	cleanup, hadTwo := Cleanup{Plan: p.plan}, map[string]bool{}
	for _, left := range p.old.Leftovers {
		if hadTwo[left.Machine.UUID] = true; !p.Survey.OutOfReach(left.Machine.Host()) {
			cleanup.Machines = append(cleanup.Machines, *withoutRecordedDisks(&left.Machine, &next))
		}
	}
	for i := range next.Machines {
		m := &next.Machines[i]
		if p.hasNotArrived(m) {
			if unfinished := m.Arrived(); p.Survey.OutOfReach(unfinished.Host()) {
				next.Leftovers = append(next.Leftovers, unfinished.AsLeftover())
			} else {
				cleanup.Machines = append(cleanup.Machines, unfinished.AsLeftover().Machine)
			}
			m.Destination, hadTwo[m.UUID] = nil, true
		}
		if hadTwo[m.UUID] && !p.unknown(m) {
			cleanup.Moved = append(cleanup.Moved, *m)
		}
	}
	return p, cleanup
}

// withoutRecordedDisks returns a leftover without the extra disks that a machine of the record has too, as its replacement would.
func withoutRecordedDisks(left *record.Machine, rec *record.Record) *record.Machine {
	var shared []string
	for name, volume := range left.Disks {
		if slices.ContainsFunc(rec.Machines, func(m record.Machine) bool { return m.Pool == left.Pool && m.Disks[name] == volume }) {
			shared = append(shared, name)
		}
	}
	return left.WithoutDisks(shared)
}

// Tidy is ClearLeftovers for the end of a run. It also drops the images that no machine uses, and the hosts that have been emptied.
func Tidy(actual Actual) (Cleanup, error) {
	p, cleanup := clearLeftovers(actual)
	next := p.plan.Record
	next.Hosts = slices.DeleteFunc(slices.Clone(next.Hosts), func(host record.Host) bool {
		if host.Left && !p.Survey.OutOfReach(host.Name) && isEmptied(next, host.Name) {
			cleanup.Hosts = append(cleanup.Hosts, host.Name)
		}
		return slices.Contains(cleanup.Hosts, host.Name)
	})
	next.Gateways = slices.DeleteFunc(slices.Clone(next.Gateways), func(m record.Machine) bool {
		goes := !p.Survey.OutOfReach(m.Host()) && (len(next.Hosts) == 1 || next.Host(m.Host()) == nil)
		if goes {
			cleanup.Machines = append(cleanup.Machines, m)
		}
		return goes
	})
	if len(next.Gateways) == 0 {
		next.Tunnel = nil
	}
	used := UsedBases(next)
	next.Bases = slices.DeleteFunc(slices.Clone(next.Bases), func(b record.Base) bool {
		return !used[b.Key] && !b.Adopted && !p.Survey.OutOfReach(b.Volume.Host())
	})
	for _, b := range p.old.Bases {
		if next.Base(b.Key) == nil && p.removeBase(b, false) {
			cleanup.Images = append(cleanup.Images, b)
		}
	}
	_, err := p.result()
	return cleanup, err
}

// isEmptied reports whether a host has nothing of the user's left.
func isEmptied(rec *record.Record, host string) bool {
	isThere := func(m record.Machine) bool {
		return m.Host() == host || m.Replaces != nil && m.Replaces.Host() == host || m.Destination != nil && record.HostOf(m.Destination.Pool) == host
	}
	return !slices.ContainsFunc(rec.Machines, isThere) && !slices.ContainsFunc(rec.Bases, func(b record.Base) bool { return b.Adopted && b.Volume.Host() == host })
}

// UsedBases returns the keys of the bases that a record's machines are built on, or are moving to.
func UsedBases(rec *record.Record) map[string]bool {
	used := map[string]bool{}
	for _, m := range rec.WithGateways() {
		used[m.Image], used[m.CDROM] = true, true
		if m.Replaces != nil {
			used[m.Replaces.Image], used[m.Replaces.CDROM] = true, true
		}
		if m.Destination != nil {
			used[m.Destination.Image], used[m.Destination.CDROM] = true, true
		}
	}
	return used
}

// Remains returns the record that `down` must keep, because hosts that are out of reach may still have parts of the stack.
// It lists no machine, so a later `up` makes a new stack. It is nil if nothing has to be kept.
// named has the stack file's hosts. A host that is excused and no longer among them is given up for good.
func Remains(actual Actual, named []spec.Host) *record.Record {
	p := newPlanner(actual)
	if !slices.ContainsFunc(p.plan.Unreachable, func(host Unreachable) bool {
		inFile := len(named) == 0 || slices.ContainsFunc(named, func(h spec.Host) bool { return h.Name == host.Host })
		return p.old.Host(host.Host) != nil && (inFile || !host.Excused)
	}) {
		return nil
	}
	p.leftovers()
	for _, m := range p.old.WithGateways() {
		if p.unknown(&m) {
			p.abandon(&m)
		}
	}
	remains := *p.old
	remains.Machines, remains.Gateways, remains.Snapshots, remains.Restoring, remains.Checks = nil, nil, nil, "", record.Checks{}
	remains.Leftovers = p.kept
	remains.Bases = slices.DeleteFunc(slices.Clone(p.old.Bases), func(b record.Base) bool {
		// A root disk that has no domain is recognised by its base.
		return !p.Survey.OutOfReach(b.Volume.Host()) && !slices.ContainsFunc(p.kept, func(l record.Leftover) bool { return l.Machine.Image == b.Key })
	})
	return &remains
}
