package plan

// This file finds what was deleted or damaged behind Drover's back, and cannot be repaired.

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/shell"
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

// checkOverwritten refuses a disk that was wiped or overwritten. Only the user knows whether its new content matters.
func (p *planner) checkOverwritten(m *record.Machine) {
	for _, volume := range p.Survey.Machines[m.UUID].Overwritten {
		p.refuse(fault.Permanent("%s: the disk in volume %s is lost: the volume was wiped or overwritten", m.Hostname, volume).
			Try("put a backup back, or go on without the data: on the hypervisor, run `sudo virsh vol-delete --pool %s %s`", shell.Quote(m.Pool), shell.Quote(volume)))
	}
}

// checkLayers refuses to use or grow a volume whose newer data is in another file. The disk would go back in time.
func (p *planner) checkLayers(want spec.Machine, old, next *record.Machine) {
	profile, seen := p.Stack.ProfileOf(want), p.Survey.Machines[old.UUID]
	check := func(volume string, touched bool) {
		if layer := seen.Layers[volume]; layer != "" && (touched || seen.Power == provider.Absent) {
			p.refuse(fault.Permanent("%s: the newest data of volume %s is in %s, as after an external snapshot, and this change would drop it", old.Hostname, volume, layer).
				Try("on the hypervisor, merge the two (`virsh blockcommit --active --pivot`, or `qemu-img commit` if no guest uses them), and delete %s", layer))
		}
	}
	replaced := next.UUID != old.UUID
	if !replaced {
		check(old.Root, profile.Size.Disk > seen.Disk || seen.RootDetached)
	}
	for _, disk := range profile.Hardware.Disks {
		check(old.Disks[disk.Name], replaced || disk.Size > seen.Disks[disk.Name] || slices.Contains(seen.LostDisks, disk.Name))
	}
}

// Loss says which data of a machine that exists was deleted or overwritten, or returns "".
func Loss(rec *record.Record, survey *provider.Survey, m *record.Machine) string {
	seen, base := survey.Machines[m.UUID], rec.Base(m.Image)
	switch {
	case seen.Power == provider.Absent:
		return ""
	case seen.Disk == 0 && m.Server == nil && !m.Rootless():
		return "its root disk is gone"
	case len(seen.Overwritten) > 0:
		return "its volume " + seen.Overwritten[0] + " was wiped or overwritten"
	case base != nil && m.Server == nil && !intact(survey, base):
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
	if p.Survey.Cloud != nil { // a new secret could not be read either
		p.refuse(provider.KeyLost(p.old))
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

// orphaned is the error for a stack that has machines and no record.
func orphaned(survey *provider.Survey) error {
	domains := survey.Orphans
	if survey.Cloud != nil {
		return fault.Permanent("the stack has no record in Glance, so Drover cannot tell what it owns, but these servers are left of it: %s", strings.Join(domains, ", ")).
			Try("if `openstack image list` shows drover-record-STACK, hide it again with `openstack image set --hidden`; " +
				"if it was deleted, remove the servers by hand, and then the ports, volumes, networks and images whose names start with the stack's")
	}
	return fault.Permanent("the stack's record was deleted, so Drover cannot tell what it owns, but these domains are left of it: %s", strings.Join(domains, ", ")).
		Try("on the hypervisor, remove each with `sudo virsh destroy DOMAIN` and `sudo virsh undefine --nvram --snapshots-metadata DOMAIN`, " +
			"and then the volumes and networks whose names start with the stack's")
}

// warnOfLookalikes names what may be left of a stack that has no record. With no record, Drover cannot prove that it is the stack's.
func (p *planner) warnOfLookalikes() {
	if p.Record != nil {
		return
	}
	owned := map[object]bool{}
	for _, other := range p.Others {
		for _, o := range objects(other) {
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
	for poolName, pool := range p.Survey.Pools {
		for name := range pool.Volumes {
			note(object{"volume", poolName, name})
		}
	}
	if slices.Sort(found); len(found) > 0 {
		p.warn("stack %s has no record, so Drover leaves these alone, although they have its names: %s", p.Name, strings.Join(found, ", "))
	}
}

// noteFolders records where each pool is, so that a later run notices if the name stands for another place.
func (p *planner) noteFolders() {
	rec := p.plan.Record
	for _, name := range (provider.Query{Record: rec}).RecordedPools() {
		if folder := p.Survey.Pools[name].Folder; folder != "" {
			if rec.Folders == nil {
				rec.Folders = map[string]string{}
			}
			rec.Folders[name] = folder
		}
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
