package cloudplan

import (
	"cmp"
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// This file records the IDs of a stack's objects on OpenStack, and passes a machine's objects on to its replacement.

// RecordIDs implements provider.IDRecorder.
func (c *Cloud) RecordIDs(rec *record.Record, survey *provider.Survey) {
	for i := range rec.Machines {
		for _, m := range []*record.Machine{&rec.Machines[i], rec.Machines[i].Replaces} {
			if m == nil {
				continue
			}
			m.Server.IDs = m.Server.IDs.With(c.Servers[m.UUID].IDs)
			if survey.Machines[m.UUID].HasResources {
				endGroupChange(m.Server, c.Servers[m.UUID], c.OwnGroup)
			}
		}
	}
	for i := range rec.Networks {
		n := &rec.Networks[i]
		seen := c.OwnNetworks[n.UUID]
		n.NeutronID, n.RouterID = cmp.Or(n.NeutronID, seen.Network), cmp.Or(n.RouterID, seen.Router)
	}
	for i := range rec.Bases {
		b := &rec.Bases[i]
		b.GlanceID = cmp.Or(b.GlanceID, c.Bases[b.Volume.Name].ID)
	}
	if c.OwnGroup != nil && !c.OwnGroup.HasDuplicate && rec.SecurityGroup != nil {
		rec.SecurityGroup.NeutronID = c.OwnGroup.ID
	}
}

// inheritedIDs returns the IDs that next inherits from old, the machine that it replaces. The objects that next does not keep
// are listed as Leftovers.
func (p planner) inheritedIDs(next, old *record.Machine, profile *spec.Profile) (ids record.IDs) {
	seen := p.cloud.Servers[old.UUID].IDs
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
	case !p.KeepsFloatingIP(old, profile):
		ids.Leftovers = append(ids.Leftovers, seen.FloatingIP)
	case next.Server.FloatingNetwork != "":
		ids.FloatingIP = seen.FloatingIP
	}
	slices.Sort(ids.Leftovers)
	return ids
}

// KeepsFloatingIP reports whether the machine's replacement takes over its own floating IP. It does if it wants a floating IP
// from the same network, or borrows exactly that address.
func (p planner) KeepsFloatingIP(old *record.Machine, profile *spec.Profile) bool {
	address, want := p.Survey.Machines[old.UUID].OwnFloatingIP, profile.Server
	return address.IsValid() && (address == want.FloatingAddress || slices.ContainsFunc(p.cloud.Networks, func(n Network) bool {
		return n.ID == old.Server.FloatingNetwork && want.FloatingNetwork != "" && (want.FloatingNetwork == n.ID || want.FloatingNetwork == n.Name)
	}))
}
