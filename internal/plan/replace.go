package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// selectReplacements finds the machines that the command names for replacement.
func (p *planner) selectReplacements() {
	p.toReplace = map[spec.ID]bool{}
	for _, name := range p.Replace {
		if !p.addNamed(p.toReplace, name) && !slices.Contains(p.Stack.Groups, name) {
			p.refuse(noSuchName(p.Stack.Name, name))
		}
	}
}

// Names reports whether a command's argument names a machine: by its group, or by its hostname with or without the stack's name in front.
func Names(argument, stackName, group, hostname string) bool {
	return argument == group || argument == hostname || stackName+"-"+argument == hostname
}

// addNamed adds the machines that a name means to a set, and reports whether there are any.
func (p *planner) addNamed(set map[spec.ID]bool, name string) (found bool) {
	for _, m := range p.old.Machines {
		if Names(name, p.old.Stack, m.Group, m.Hostname) {
			set[m.ID], found = true, true
		}
	}
	return found
}

func noSuchName(stackName, name string) error {
	return fault.Permanent("stack %s has no machine or group %q", stackName, name).Try("`drover status` lists them")
}

// replaceReason says why a machine must be recreated, or returns "".
func (p *planner) replaceReason(want spec.Machine, old *record.Machine, stale []string) string {
	seen := p.Survey.Machines[old.UUID]
	changed := strings.Join(stale, ", ") + " changed"
	switch {
	case seen.Power != provider.Absent && seen.Disk == 0 && p.caps.Overlays && !old.Rootless():
		return "its root disk is gone"
	case p.KeyLost:
		return "the stack's secret key is lost"
	case seen.Progress.Failed != "":
		return "its first boot failed: " + seen.Progress.Failed
	case len(stale) > 0 && p.Stack.ProfileOf(want).OnChange == stack.Replace:
		return changed
	// A machine whose domain was undefined has lost its progress, so it may have been ready before.
	case len(stale) > 0 && !seen.Progress.Finished && (seen.Power != provider.Absent || !seen.RootWritten):
		return changed + " before it was ever ready"
	case p.toReplace[old.ID] && !p.justReplaced(old):
		return "you asked to replace it"
	}
	return cmp.Or(p.whyReplaceGateway(old), p.nicConflict(want, old))
}

// justReplaced reports whether the roll that this run resumes has already replaced the machine.
// Only a repair resumes the replacement that a repair has begun, and only until the new machine has been ready.
func (p *planner) justReplaced(m *record.Machine) bool {
	if p.old.Heal != nil && slices.Contains(p.old.Heal.Replacing, m.Hostname) {
		return m.Replaces != nil && p.repairs && !p.Survey.Machines[m.UUID].Progress.Finished
	}
	return m.Replaces != nil
}

// replace plans the replacement of a machine.
// If the machine is running and keeps its networks, MACs and addresses, the replacement is rolling: the machine keeps
// running until its turn.
func (p *planner) replace(want spec.Machine, old *record.Machine, inputs map[string]string, reason string) (record.Machine, Change) {
	next, seen := p.newMachineWithDisks(want, old, inputs), p.Survey.Machines[old.UUID]
	change := Change{Action: Replace, ID: old.UUID, Cost: LosesData, Reasons: []string{reason}}
	for _, name := range slices.Sorted(maps.Keys(seen.Disks)) {
		if next.Disks[name] == "" {
			change.Reasons = append(change.Reasons, "removes "+diskKey+name)
		} else {
			change.Keeps, change.Reasons = append(change.Keeps, name), append(change.Reasons, "keeps "+diskKey+name)
		}
	}
	change.KeepsFloatingIP = p.keepsFloatingIP(old, p.Stack.ProfileOf(want))
	p.noteFloatingIP(&change, old)
	// If the key is lost, every old machine must be removed before the record gets a new key.
	change.Rolling = !p.KeyLost && !old.IsGateway() && seen.Power == provider.Running && seen.Progress.Finished && (seen.Disk > 0 || !p.caps.Overlays) && sameNICs(old, &next)
	if change.Rolling {
		next.Replaces = withoutReplaces(old)
	} else {
		p.stopFirst(old, change)
	}
	return next, change
}

// sameNICs reports whether next has each of old's interfaces, with the same network, MAC and address.
func sameNICs(old, next *record.Machine) bool {
	return len(next.NICs) >= len(old.NICs) && slices.EqualFunc(old.NICs, next.NICs[:len(old.NICs)], func(was, nic record.NIC) bool {
		return was.Network == nic.Network && was.MAC == nic.MAC && was.Address == nic.Address
	})
}

// newMachineWithDisks is like newMachine, but the new machine also takes over the extra disks of old, which may be nil.
func (p *planner) newMachineWithDisks(want spec.Machine, old *record.Machine, inputs map[string]string) record.Machine {
	next := p.newMachine(want, old, inputs)
	if old == nil {
		return next
	}
	p.checkExtraDisks(want, old)
	for name := range p.Survey.Machines[old.UUID].Disks {
		if next.Disks[name] != "" {
			next.Pool, next.Disks[name] = old.Pool, old.Disks[name]
		}
	}
	if p.toReplace[old.ID] && old.UUID != next.UUID {
		next.Replaces = withoutReplaces(old)
	} else if p.toReplace[old.ID] {
		next.Replaces = old.Replaces // This same run has already recorded the replacement.
	}
	return next
}

func withoutReplaces(m *record.Machine) *record.Machine {
	copied := *m
	copied.Replaces, copied.Destination = nil, nil
	return &copied
}

// alreadyRemoved reports whether nothing is left of a machine, except the extra disks and floating IP that the stack file still asks for.
func (p *planner) alreadyRemoved(old *record.Machine, want spec.Machine) bool {
	var wanted []string
	for _, disk := range p.Stack.ProfileOf(want).Hardware.Disks {
		wanted = append(wanted, disk.Name)
	}
	return !p.Survey.Exists(Change{Keeps: wanted, KeepsFloatingIP: p.keepsFloatingIP(old, p.Stack.ProfileOf(want))}.Target(old))
}

// RemoveReplaced returns the change that removes the old machine which m replaces in a roll.
func RemoveReplaced(m *record.Machine) Change {
	return Change{Action: Replace, ID: m.Replaces.UUID, Cost: LosesData, Keeps: slices.Collect(maps.Keys(m.Disks)), KeepsFloatingIP: m.InheritsFloatingIP()}
}

// keepsFloatingIP reports whether a replacement with that profile takes over the machine's own floating IP.
func (p *planner) keepsFloatingIP(old *record.Machine, profile *spec.Profile) bool {
	keeper, ok := p.hooks.(provider.FloatingIPKeeper)
	return ok && keeper.KeepsFloatingIP(old, profile)
}

// noteFloatingIP adds a reason to a removal or a replacement that says what happens to the machine's own floating IP.
func (p *planner) noteFloatingIP(change *Change, m *record.Machine) {
	switch address := p.Survey.Machines[m.UUID].OwnFloatingIP; {
	case change.KeepsFloatingIP:
		change.Reasons = append(change.Reasons, "keeps its floating IP "+address.String())
	case address.IsValid():
		change.Reasons = append(change.Reasons, "releases its floating IP "+address.String())
	}
}
