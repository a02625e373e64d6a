package hostplan

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

func (p planner) NewMachine(next, _ *record.Machine, want spec.Machine) {
	next.Domain, next.Root, next.Console = p.ObjectName(want, "domain"), p.ObjectName(want, "volume"), p.ObjectName(want, "console")
	p.chooseModel(next, p.Stack.ProfileOf(want).Hardware.Firmware == stack.UEFI)
	switch next.Guest {
	case stack.CloudInit:
		next.Seed = p.ObjectName(want, "cloudinit-disk")
	case stack.Ignition:
		next.Seed = p.ObjectName(want, "ignition")
	}
}

func (p planner) KeepMachine(next *record.Machine, profile *spec.Profile) provider.Differences {
	seen := p.Survey.Machines[next.UUID]
	differences := provider.Differences{Restart: slices.Concat(
		sizeChanges(profile.Size, seen), p.host.Domains[next.UUID].Drift, p.screenChange(next, profile.Hardware.VNC), p.shareChanges(next, profile.Hardware.Shares),
	)}
	if profile.Size.Disk > seen.Disk {
		growth := fmt.Sprintf("disk: %s -> %s", provider.FormatSize(seen.Disk), provider.FormatSize(profile.Size.Disk))
		if next.Adopted == nil {
			differences.GrowRoot = []string{growth}
		} else { // It may be on a bus that cannot tell the guest.
			differences.Restart = append(differences.Restart, growth)
		}
	}
	return differences
}

func sizeChanges(want spec.Size, seen provider.Observed) (reasons []string) {
	if want.CPUs != seen.CPUs {
		reasons = append(reasons, fmt.Sprintf("cpus: %d -> %d", seen.CPUs, want.CPUs))
	}
	if want.Memory != seen.Memory {
		reasons = append(reasons, fmt.Sprintf("memory: %s -> %s", provider.FormatSize(seen.Memory), provider.FormatSize(want.Memory)))
	}
	return reasons
}

func (p planner) CheckMachine(old, next *record.Machine, profile *spec.Profile) {
	p.checkOverwritten(old)
	p.checkLayers(old, next, profile)
}

// checkOverwritten refuses a disk that was wiped or overwritten. Only the user knows whether its new content matters.
func (p planner) checkOverwritten(m *record.Machine) {
	for _, volume := range p.Survey.Machines[m.UUID].Overwritten {
		p.Refuse(fault.Permanent("%s: the disk in volume %s is lost: the volume was wiped or overwritten", m.Hostname, volume).
			Try("restore the volume from a backup. Or, to continue without its data, run %s", p.host.Virsh.Command("vol-delete", "--pool", m.Pool, volume)))
	}
}

// checkLayers refuses to reuse or grow a volume whose newer data is in another file. The disk would lose that data.
func (p planner) checkLayers(old, next *record.Machine, profile *spec.Profile) {
	seen := p.Survey.Machines[old.UUID]
	check := func(volume string, touched bool) {
		if layer := p.host.Domains[old.UUID].Layers[volume]; layer.File != "" && (touched || seen.Power == provider.Absent) {
			p.Refuse(fault.Permanent("%s: the newest data of volume %s is in %s, as after an external snapshot, and this change would lose that data", old.Hostname, volume, layer.File).
				Try("merge the two with %s, and then delete %s", p.mergeCommand(old, volume, layer), layer.File))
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

// mergeCommand returns the command that writes a layer's data into the volume under it. It names that volume as the base:
// by default, blockcommit would write into the image at the bottom of the chain, which other machines share.
func (p planner) mergeCommand(m *record.Machine, volume string, layer Layer) string {
	folder := p.host.Pools[m.Pool].Folder
	if layer.Target == "" {
		return "`sudo qemu-img commit " + shell.Quote(path.Join(folder, layer.File)) + "` on the hypervisor"
	}
	var commands [][]string
	if power := p.Survey.Machines[m.UUID].Power; power != provider.Running && power != provider.Paused {
		commands = append(commands, []string{"start", m.UUID}) // libvirt merges only the disks of a running domain
	}
	return p.host.Virsh.Script(append(commands, []string{"blockcommit", m.UUID, layer.Target, "--base", path.Join(folder, volume), "--active", "--pivot"})...)
}

func (p planner) RemoveMachine(old *record.Machine) {
	layers := p.host.Domains[old.UUID].Layers
	for _, volume := range slices.Sorted(maps.Keys(layers)) {
		p.Warn("%s is kept, because Drover did not create it. It cannot be used without volume %s", layers[volume].File, volume)
	}
}

func (planner) DescribeMachine(_ *record.Machine, size spec.Size) string {
	return fmt.Sprintf("%d CPU, %s", size.CPUs, provider.FormatSize(size.Memory))
}
