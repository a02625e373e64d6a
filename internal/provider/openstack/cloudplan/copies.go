package cloudplan

import (
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// This file deals with objects on OpenStack that look like a machine's own, and are someone else's.

// checkRemake refuses a new server that would fail after the old one has been removed for it.
func (p planner) checkRemake(old, next *record.Machine) {
	seen, server := p.Survey.Machines[old.UUID], p.cloud.Servers[old.UUID]
	if old.UUID == next.UUID && seen.Power != provider.Absent {
		return
	}
	for _, other := range server.Namesakes {
		if other.Kind == "server" && other.Name == next.Domain || other.Kind == "volume" && other.Name == next.Root && old.UUID != next.UUID {
			p.Refuse(fault.Permanent("%s cannot be made anew: another %s (%s) is named %s", old.Hostname, other.Kind, other.ID, other.Name).Try(provider.OwnOnly))
		}
	}
	if server.FloatingIPMoved && next.Server.IDs.FloatingIP != "" {
		p.Refuse(fault.Permanent("%s cannot be made anew: its floating IP %s was moved to another port", old.Hostname, seen.OwnFloatingIP).
			Try("free it with `openstack floating ip unset --port %s`", seen.OwnFloatingIP))
	}
}

// checkCopies refuses to make an object again while a copy of it is there. Only the user knows whether the copy is meant to take its place.
func (p planner) checkCopies(old, next *record.Machine) {
	kept := old.UUID == next.UUID
	for _, c := range p.cloud.Servers[old.UUID].Copies {
		switch {
		case !c.StandsIn:
		case c.Kind == "server" && kept:
			p.Refuse(fault.Permanent("%s: its server was deleted, and server %s (%s) is a copy of it that Drover did not make", old.Hostname, c.Name, c.ID).
				Try("to make Drover ignore the copy, run `openstack server unset --property drover:machine %s`", c.ID))
		case c.Kind == "volume" && (kept && c.Name == old.Root || slices.Contains(slices.Collect(maps.Values(next.Disks)), c.Name)):
			p.Refuse(fault.Permanent("%s: its volume %s was deleted, and volume %s is a copy of it that Drover did not make", old.Hostname, c.Name, c.ID).
				Try("to make the copy the stack's, run `openstack volume set --property %s=%s %[2]s`; to go on without its data, rename the copy", AdoptKey, c.ID))
		}
	}
}

// RemoveMachine names the copies that the removal of a machine leaves.
func (p planner) RemoveMachine(m *record.Machine) {
	for _, c := range p.cloud.Servers[m.UUID].Copies {
		p.Warn("%s %s (%s) stays: it has the marks of %s, but Drover did not make it", c.Kind, c.Name, c.ID, m.Hostname)
	}
}
