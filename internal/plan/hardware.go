package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// diskKey is the prefix of an extra disk's key in a machine's inputs, as in "disks.data".
const diskKey = "disks."

// keepMachine returns the entry of a machine that is kept, with any disks and interfaces that the stack file adds.
// reasons lists the differences that can be applied only while the machine is stopped. refusal is the provider's, if it has one.
func (p *planner) keepMachine(want spec.Machine, old *record.Machine, inputs map[string]string) (kept record.Machine, reasons []string, refusal error) {
	profile, seen := p.Stack.ProfileOf(want), p.Survey.Machines[old.UUID]
	kept = *old
	kept.NICs, kept.Disks, kept.Inputs = slices.Clone(old.NICs), maps.Clone(old.Disks), maps.Clone(old.Inputs)
	note := func(format string, args ...any) { reasons = append(reasons, fmt.Sprintf(format, args...)) }

	differences := p.hooks.KeepMachine(&kept, profile)
	reasons, p.live[old.UUID] = differences.Restart, differences.Live
	if seen.RootDetached {
		note("root disk: detached -> attached")
	}
	for _, disk := range profile.Hardware.Disks {
		key, has := diskKey+disk.Name, seen.Disks[disk.Name]
		if _, recorded := old.Disks[disk.Name]; !recorded {
			if kept.Disks == nil {
				kept.Disks = map[string]string{}
			}
			kept.Disks[disk.Name], kept.Inputs[key] = p.draft.ObjectName(want, "disk-"+disk.Name), inputs[key]
		}
		switch {
		case has == 0:
			note("%s: none -> %s", key, provider.FormatSize(disk.Size))
		case has < disk.Size:
			note("%s: %s -> %s", key, provider.FormatSize(has), provider.FormatSize(disk.Size))
		case slices.Contains(seen.LostDisks, disk.Name):
			note("%s: detached -> attached", key)
		}
	}
	for i, nic := range want.NICs {
		if i >= len(old.NICs) {
			added := p.newNIC(nic)
			added.Added = true
			kept.NICs = append(kept.NICs, added)
			if p.caps.AssignsMACs && added.MAC == "" { // The guest must be told the MAC before the interface exists.
				kept.NICs[i].MAC = macFor(p.plan.Record, &kept, i)
			}
		}
		if i >= len(old.NICs) || slices.Contains(seen.LostNICs, old.NICs[i].MAC) {
			note("interface %d: added on %s", i, record.NetworkPath(nic.Network))
		}
	}
	return kept, reasons, differences.Refusal
}

// checkGrowth refuses to shrink a disk that is kept. It warns if a root disk grows and the guest may not use the new space by itself.
func (p *planner) checkGrowth(want spec.Machine, old *record.Machine) {
	size, seen := p.Stack.ProfileOf(want).Size.Disk, p.Survey.Machines[old.UUID]
	if old.Root != "" {
		p.checkShrink(old, "disk", size, seen.Disk)
	}
	p.checkExtraDisks(want, old)
	if size > seen.Disk && seen.Power != provider.Absent && old.Guest != stack.CloudInit {
		p.warn("%s has no cloud-init to grow its file system with its disk: if the guest does not, run growpart there", old.Hostname)
	}
}

func (p *planner) checkExtraDisks(want spec.Machine, old *record.Machine) {
	for _, disk := range p.Stack.ProfileOf(want).Hardware.Disks {
		p.checkShrink(old, diskKey+disk.Name, disk.Size, p.Survey.Machines[old.UUID].Disks[disk.Name])
	}
}

func (p *planner) checkShrink(m *record.Machine, key string, size, has int64) {
	if size > 0 && size < has {
		p.refuse(fault.Permanent("%s: %s is %s, and its disk of %s cannot shrink", m.Hostname, key, provider.FormatSize(size), provider.FormatSize(has)).
			Try("set %s to %s or more", key, provider.FormatSize(has)))
	}
}
