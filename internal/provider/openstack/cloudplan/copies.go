package cloudplan

import (
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// This file handles objects that look like a machine's own, but that someone else created.

// checkRecreate refuses the plan if creating the new server is sure to fail. Otherwise the run would fail after it had removed
// the old server.
func (p planner) checkRecreate(old, next *record.Machine) {
	seen, server := p.Survey.Machines[old.UUID], p.cloud.Servers[old.UUID]
	if old.UUID == next.UUID && seen.Power != provider.Absent {
		return
	}
	for _, other := range server.SameName {
		if other.Kind == "server" && other.Name == next.Domain || other.Kind == "volume" && other.Name == next.Root && old.UUID != next.UUID {
			p.Refuse(fault.Permanent("%s cannot be recreated: another %s (%s) is named %s", old.Hostname, other.Kind, other.ID, other.Name).Try(provider.NameConflictRemedy))
		}
	}
	if server.FloatingIPMoved && next.Server.IDs.FloatingIP != "" {
		p.Refuse(fault.Permanent("%s cannot be recreated: its floating IP %s was moved to another port", old.Hostname, seen.OwnFloatingIP).
			Try("free it with `openstack floating ip unset --port %s`", seen.OwnFloatingIP))
	}
}

// checkCopies refuses to recreate a lost object while a copy of it exists. Only the user knows whether the copy is meant to replace it.
func (p planner) checkCopies(old, next *record.Machine) {
	kept := old.UUID == next.UUID
	for _, c := range p.cloud.Servers[old.UUID].Copies {
		switch {
		case !c.OriginalLost:
		case c.Kind == "server" && kept:
			p.Refuse(fault.Permanent("%s: its server was deleted, and server %s (%s) is a copy of it that Drover did not make", old.Hostname, c.Name, c.ID).
				Try("to make Drover ignore the copy, run `openstack server unset --property drover:machine %s`", c.ID))
		case c.Kind == "volume" && (kept && c.Name == old.Root || slices.Contains(slices.Collect(maps.Values(next.Disks)), c.Name)):
			p.Refuse(fault.Permanent("%s: its volume %s was deleted, and volume %s is a copy of it that Drover did not make", old.Hostname, c.Name, c.ID).
				Try("to use the copy as the stack's volume, run `openstack volume set --property %s=%s %[2]s`; to continue without its data, rename the copy", AdoptKey, c.ID))
		}
	}
}

// RemoveMachine warns about the copies that remain after the machine is removed.
func (p planner) RemoveMachine(m *record.Machine) {
	for _, c := range p.cloud.Servers[m.UUID].Copies {
		p.Warn("%s %s (%s) stays: it has the marks of %s, but Drover did not make it", c.Kind, c.Name, c.ID, m.Hostname)
	}
}
