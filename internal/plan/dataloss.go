package plan

// This file detects data that was deleted or damaged outside Drover, and that cannot be repaired.

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// noteLostDisks adds the machine's deleted extra disks to a change. The change then needs consent, because their data is lost.
func (p *planner) noteLostDisks(change *Change, want spec.Machine, old *record.Machine) {
	seen := p.Survey.Machines[old.UUID]
	for _, disk := range p.Stack.ProfileOf(want).Hardware.Disks {
		if !diskLost(old, seen, disk.Name) {
			continue
		}
		change.ID, change.Cost, change.Lost = old.UUID, LosesData, append(change.Lost, disk.Name)
		change.Reasons = append(change.Reasons, diskKey+disk.Name+" is lost: its volume "+old.Disks[disk.Name]+" was deleted, and a blank disk takes its place")
	}
}

// diskLost reports whether a disk was deleted. It is false for a disk that an interrupted run has not created yet.
func diskLost(m *record.Machine, seen provider.Observed, name string) bool {
	_, recorded := m.Disks[name]
	attached := seen.Power != provider.Absent && !slices.Contains(seen.LostDisks, name)
	return recorded && seen.Disks[name] == 0 && (attached || slices.Contains(m.MadeDisks, name))
}

// MadeDisks returns the value for m.MadeDisks, given the sizes of the extra disks that exist.
func MadeDisks(m *record.Machine, sizes map[string]int64) (names []string) {
	for name := range m.Disks {
		if sizes[name] > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// DataLoss describes the data that an existing machine has lost by deletion or overwriting. It returns "" if nothing is lost.
func DataLoss(rec *record.Record, survey *provider.Survey, m *record.Machine) string {
	seen, base := survey.Machines[m.UUID], rec.Base(m.Image)
	switch {
	case seen.Power == provider.Absent || seen.Power == provider.Unknown:
		return ""
	case seen.Disk == 0 && survey.Capabilities.Overlays && !m.Rootless():
		return "its root disk is gone"
	case len(seen.Overwritten) > 0:
		return "its volume " + seen.Overwritten[0] + " was wiped or overwritten"
	case base != nil && survey.Capabilities.Overlays && !intact(survey, base):
		return "volume " + brokenVolume(survey, base) + ", which its disk is built on, is gone or was overwritten"
	}
	for _, name := range slices.Sorted(maps.Keys(m.Disks)) {
		if diskLost(m, seen, name) {
			return diskKey + name + " is lost: its volume was deleted"
		}
	}
	return ""
}

// checkKey refuses the plan if the stack's secret is lost and the plan keeps a machine that was created with it.
func (p *planner) checkKey() {
	if !p.KeyLost {
		return
	}
	wanted := map[spec.ID]spec.Machine{}
	for _, m := range p.Stack.Machines {
		wanted[m.ID()] = m
	}
	for i := range p.old.Machines {
		m := &p.old.Machines[i]
		if want, stays := wanted[m.ID]; stays && !p.toReplace[m.ID] && !p.alreadyRemoved(m, want) {
			p.refuse(provider.KeyLost(p.old))
			return
		}
	}
}

// warnOfLeftovers warns about objects that are named like those of a stack that has no record.
// Without a record, Drover cannot prove that they belong to the stack, so it does not remove them.
func (p *planner) warnOfLeftovers() {
	if p.Record != nil {
		return
	}
	owned := map[object]bool{}
	for _, other := range p.Others {
		for _, o := range p.objects(other) {
			owned[o] = true
		}
	}
	for _, image := range p.Cache {
		owned[object{"volume", p.Survey.PoolKey(image.Volume.Pool), image.Volume.Name}] = true
	}
	for _, other := range p.Others {
		for _, b := range other.Bases {
			owned[object{"volume", p.Survey.PoolKey(b.Volume.Pool), b.Volume.Name}] = true
		}
	}
	pattern := regexp.MustCompile("^" + regexp.QuoteMeta(p.Name) + `-(network|base-\d+|.+-(volume|console|cloudinit-disk|ignition|disk-.+))(-.+)?$`)
	var found []string
	note := func(o object) {
		if !owned[o] && pattern.MatchString(o.name) {
			found = append(found, o.kind+" "+o.name)
		}
	}
	for name := range p.Survey.Networks {
		note(object{kind: "network", name: name})
	}
	for pool, volumes := range p.Survey.Volumes {
		for name := range volumes {
			note(object{"volume", pool, name})
		}
	}
	if slices.Sort(found); len(found) > 0 {
		p.warn("stack %s has no record, so Drover does not remove these objects, although their names match the stack: %s", p.Name, strings.Join(found, ", "))
	}
}

// warnOfUnreadable warns about stacks whose records cannot be read.
// The plan can avoid their subnets and addresses only where those are in use now.
func (p *planner) warnOfUnreadable() {
	if !slices.ContainsFunc(p.plan.Changes, func(c Change) bool { return c.Action == Create }) {
		return
	}
	for _, other := range p.Others {
		if other.Unreadable != nil {
			p.warn("the record of stack %s cannot be read, so this plan may not avoid its addresses: `drover list` says why", other.Stack)
		}
	}
}
