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

// hardware is how the devices and the size of a machine that is kept must change.
type hardware struct {
	// reasons describes each difference. They are applied together: all while the machine runs, or all while it is stopped.
	reasons      []string
	needsRestart bool
	provider.Additions
	// removedNICs has the indexes, in the old record, of the interfaces that go. Removing one never needs a restart.
	removedNICs []int
	// losesAddedNIC is true if Drover has configured one of them in the guest.
	losesAddedNIC bool
	// refusal is the provider's, if it has one.
	refusal error
}

func (h *hardware) note(format string, args ...any) {
	h.reasons = append(h.reasons, fmt.Sprintf(format, args...))
}

// keepMachine returns the entry of a machine that is kept, with the disks and interfaces that the stack file now gives it.
func (p *planner) keepMachine(want spec.Machine, old *record.Machine, inputs map[string]string) (record.Machine, hardware) {
	profile, seen := p.Stack.ProfileOf(want), p.Survey.Machines[old.UUID]
	kept := *old
	kept.Destination = nil // The run first undoes a move that did not finish.
	kept.NICs, kept.Disks, kept.Inputs = slices.Clone(old.NICs), maps.Clone(old.Disks), maps.Clone(old.Inputs)

	differences := p.hooks.KeepMachine(&kept, profile)
	p.live[old.UUID] = differences.Live
	h := hardware{reasons: slices.Concat(differences.Restart, differences.GrowRoot), needsRestart: len(differences.Restart) > 0, refusal: differences.Refusal}
	// If Drover does not log in, only a restart makes cloud-init grow the file system.
	if len(differences.GrowRoot) > 0 && old.Guest == stack.CloudInit && !Provisions(profile) {
		h.needsRestart = true
	}
	if seen.RootDetached {
		h.needsRestart = true
		h.note("root disk: detached -> attached")
	}
	p.keepDisks(&h, &kept, want, old, inputs)
	p.keepNICs(&h, &kept, want, old)
	// A guest that is still booting may miss a new device.
	if seen.Power != provider.Running || !seen.Progress.Finished || seen.Transient || !p.hooks.CanPlug(old, h.Additions) {
		h.needsRestart = len(h.reasons) > 0
	}
	return kept, h
}

func (p *planner) keepDisks(h *hardware, kept *record.Machine, want spec.Machine, old *record.Machine, inputs map[string]string) {
	seen := p.Survey.Machines[old.UUID]
	for _, disk := range p.Stack.ProfileOf(want).Hardware.Disks {
		key, has, attached := diskKey+disk.Name, seen.Disks[disk.Name], !slices.Contains(seen.LostDisks, disk.Name)
		if _, recorded := old.Disks[disk.Name]; !recorded {
			if kept.Disks == nil {
				kept.Disks = map[string]string{}
			}
			kept.Disks[disk.Name], kept.Inputs[key], attached = p.draft.ObjectName(want, "disk-"+disk.Name), inputs[key], false
		}
		switch {
		case has == 0:
			h.note("%s: none -> %s", key, provider.FormatSize(disk.Size))
		case has < disk.Size:
			h.GrownDisks = append(h.GrownDisks, disk)
			h.note("%s: %s -> %s", key, provider.FormatSize(has), provider.FormatSize(disk.Size))
		case !attached:
			h.note("%s: detached -> attached", key)
		}
		switch {
		// The guest may have mounted a disk that someone has since detached or deleted. A restart mounts it again.
		case diskLost(old, seen, disk.Name), !attached && slices.Contains(old.MadeDisks, disk.Name):
			h.needsRestart = true
		case !attached:
			h.NewDisks = append(h.NewDisks, disk)
		}
	}
}

// changeDevices completes the task of a machine that is kept, if its devices change while it runs, or have changed without its guest being told.
func (p *planner) changeDevices(t *Task, m *record.Machine, profile *spec.Profile) {
	h := p.hardware[m.UUID]
	t.Plug = len(h.reasons) > 0 && !h.needsRestart
	changed := t.Plug || len(h.removedNICs) > 0 || p.Survey.Machines[m.UUID].Progress.DevicesChanged
	if changed && configuresDevices(m, profile) || h.losesAddedNIC && m.User != "" {
		t.ConfigureDevices, t.ConfigureNICs, t.Wait = true, false, stack.WaitProvisioned
	}
}

// configuresDevices reports whether Drover logs in to a machine after its devices have changed.
func configuresDevices(m *record.Machine, profile *spec.Profile) bool {
	return m.User != "" && Provisions(profile) || m.HasAddedNICs()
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
