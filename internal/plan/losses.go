package plan

// This file finds what was deleted or damaged behind Drover's back, and cannot be repaired.

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// noteLostDisks makes a change say which of the machine's extra disks are gone, and need consent to go on without their data.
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

// diskLost tells a disk that was deleted from one that an interrupted run has not made yet.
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

// DataLoss says which data of a machine that exists was deleted or overwritten, or returns "".
func DataLoss(rec *record.Record, survey *provider.Survey, m *record.Machine) string {
	seen, base := survey.Machines[m.UUID], rec.Base(m.Image)
	switch {
	case seen.Power == provider.Absent:
		return ""
	case seen.Disk == 0 && survey.Capabilities.Overlays && !m.Rootless():
		return "its root disk is gone"
	case len(seen.Overwritten) > 0:
		return "its volume " + seen.Overwritten[0] + " was wiped or overwritten"
	case base != nil && survey.Capabilities.Overlays && !intact(survey, base):
		return "volume " + base.Volume.Name + ", which its disk is built on, is gone or was overwritten"
	}
	for _, name := range slices.Sorted(maps.Keys(m.Disks)) {
		if diskLost(m, seen, name) {
			return diskKey + name + " is lost: its volume was deleted"
		}
	}
	return ""
}

// checkKey refuses to keep a machine that was made with a secret that is now lost.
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
		if want, stays := wanted[m.ID]; stays && !p.chosen[m.ID] && !p.vacated(m, want) {
			p.refuse(provider.KeyLost(p.old))
			return
		}
	}
}

// warnOfLookalikes names what may be left of a stack that has no record. With no record, Drover cannot prove that it is the stack's.
func (p *planner) warnOfLookalikes() {
	if p.Record != nil {
		return
	}
	owned := map[object]bool{}
	for _, other := range p.Others {
		for _, o := range p.objects(other) {
			owned[o] = true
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
		p.warn("stack %s has no record, so Drover leaves these alone, although they have its names: %s", p.Name, strings.Join(found, ", "))
	}
}

// warnOfUnreadable names the stacks whose subnets and addresses the plan could see only as far as they are in use.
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
