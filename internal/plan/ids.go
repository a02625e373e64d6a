package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// This file keeps the IDs of a stack's objects on OpenStack, and deals with copies of those objects.

// NoteIDs adds the IDs that a survey found to a record. It reports whether any is new.
func NoteIDs(rec *record.Record, survey *provider.Survey) bool {
	if survey.Cloud == nil {
		return false
	}
	before := record.Encode(rec)
	for i := range rec.Machines {
		for _, m := range []*record.Machine{&rec.Machines[i], rec.Machines[i].Former} {
			if m != nil {
				m.Server.IDs = m.Server.IDs.With(survey.Machines[m.UUID].IDs)
			}
		}
	}
	for i := range rec.Networks {
		n := &rec.Networks[i]
		if seen := survey.Networks[n.Name]; seen.UUID == n.UUID {
			n.NeutronID, n.RouterID = cmp.Or(n.NeutronID, seen.NeutronID), cmp.Or(n.RouterID, seen.RouterID)
		}
	}
	for i := range rec.Bases {
		b := &rec.Bases[i]
		b.GlanceID = cmp.Or(b.GlanceID, survey.Cloud.Bases[b.Volume.Name].ID)
	}
	if own := survey.Cloud.OwnGroup; own != nil && !own.Twins && rec.SecurityGroup != nil {
		rec.SecurityGroup.NeutronID = own.ID
	}
	return record.Encode(rec) != before
}

// inheritedIDs splits the objects of the incarnation before into those that the next one keeps, and its leftovers.
func (p *planner) inheritedIDs(next, old *record.Machine, profile *spec.Profile) (ids record.IDs) {
	seen := p.Survey.Machines[old.UUID].IDs
	ids.Leftovers = slices.Clone(seen.Leftovers)
	for name, volume := range old.Disks {
		if id := seen.Volumes[volume]; id != "" && next.Disks[name] != "" {
			ids.SetVolume(volume, id)
		}
	}
	for volume, id := range seen.Volumes {
		if ids.Volumes[volume] == "" {
			ids.Leftovers = append(ids.Leftovers, id)
		}
	}
	switch {
	case seen.FloatingIP == "":
	case !p.keepsFloatingIP(old, profile):
		ids.Leftovers = append(ids.Leftovers, seen.FloatingIP)
	case next.Server.FloatingNetwork != "":
		ids.FloatingIP = seen.FloatingIP
	}
	slices.Sort(ids.Leftovers)
	return ids
}

// keepsFloatingIP reports whether the next incarnation takes over the machine's own floating IP: because it wants one
// from the same network, or borrows that very address.
func (p *planner) keepsFloatingIP(old *record.Machine, profile *spec.Profile) bool {
	address, want := p.Survey.Machines[old.UUID].OwnFloatingIP, profile.Server
	return address.IsValid() && (address == want.FloatingAddress || slices.ContainsFunc(p.Survey.Cloud.Networks, func(n provider.CloudNetwork) bool {
		return n.ID == old.Server.FloatingNetwork && want.FloatingNetwork != "" && (want.FloatingNetwork == n.ID || want.FloatingNetwork == n.Name)
	}))
}

// noteFloatingIP makes a removal or a replacement say what becomes of the machine's own floating IP.
func (p *planner) noteFloatingIP(change *Change, m *record.Machine) {
	switch address := p.Survey.Machines[m.UUID].OwnFloatingIP; {
	case change.KeepsFloatingIP:
		change.Reasons = append(change.Reasons, "keeps its floating IP "+address.String())
	case address.IsValid():
		change.Reasons = append(change.Reasons, "releases its floating IP "+address.String())
	}
}

// checkCopies refuses to make an object again while a copy of it is there. Only the user knows whether the copy is meant to take its place.
func (p *planner) checkCopies(old, next *record.Machine) {
	seen, kept := p.Survey.Machines[old.UUID], old.UUID == next.UUID
	if seen.Namesake && !kept {
		p.refuse(provider.Foreign("another server named", next.Domain))
	}
	for _, c := range seen.Copies {
		switch {
		case !c.StandsIn:
		case c.Kind == "server" && kept:
			p.refuse(fault.Permanent("%s: its server was deleted, and server %s (%s) has its marks, but Drover did not make that", old.Hostname, c.Name, c.ID).
				Try("to keep the two apart, run `openstack server unset --property drover:machine %s`", c.ID))
		case c.Kind == "volume" && (kept && c.Name == old.Root || slices.Contains(slices.Collect(maps.Values(next.Disks)), c.Name)):
			p.refuse(fault.Permanent("%s: its volume %s was deleted, and volume %s is a copy of it that Drover did not make", old.Hostname, c.Name, c.ID).
				Try("to make the copy the stack's, run `openstack volume set --property %s=%s %[2]s`; to go on without its data, rename the copy", provider.AdoptKey, c.ID))
		}
	}
}

// warnOfCopies names the copies that the removal of a machine leaves.
func (p *planner) warnOfCopies(m *record.Machine) {
	for _, c := range p.Survey.Machines[m.UUID].Copies {
		p.warn("%s %s (%s) stays: it has the marks of %s, but Drover did not make it", c.Kind, c.Name, c.ID, m.Hostname)
	}
}
