package plan

import (
	"cmp"
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// This file keeps the IDs of a stack's objects on OpenStack, and hands objects on from one incarnation of a machine to the next.

// NoteIDs adds the IDs that a survey found to a record. It reports whether the record has changed.
func NoteIDs(rec *record.Record, survey *provider.Survey) bool {
	if survey.Cloud == nil {
		return false
	}
	before := record.Encode(rec)
	for i := range rec.Machines {
		for _, m := range []*record.Machine{&rec.Machines[i], rec.Machines[i].Former} {
			if m != nil {
				m.Server.IDs = m.Server.IDs.With(survey.Machines[m.UUID].IDs)
				endGroupChange(m.Server, survey.Machines[m.UUID], survey.Cloud.OwnGroup)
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
