package hostplan

// This file checks whether a machine can move to another host.

import (
	"cmp"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// ReplaceInstead is the remedy for a machine that can never move.
const ReplaceInstead = "leave the machine on its host, or remove it from the stack file and create it again on the other"

// Access says how Drover reaches a host.
type Access int

// The kinds of access. A live migration needs a shell and UNIX sockets, which only the first has.
const (
	LocalOrSSH Access = iota
	TLS
	TCP
)

// Needs is what a move must know about a machine.
type Needs struct {
	Processor
	UEFI, TPM bool
	// Firmware is the path of its UEFI firmware. Before libvirt 9.2, it is known only while the machine runs.
	Firmware            string
	Mounts, HostDevices bool
	// Saved is true after `virsh managedsave`, and Asleep while the guest is in sleep mode.
	Saved, Asleep bool
	// LongName says that the domain's name does not fit in the path of a socket.
	LongName  bool
	Snapshots []Snapshot
	// Foreign is set if the machine keeps data where a move would not copy it from.
	Foreign error
	// Space is what its volumes take.
	Space int64
}

// Snapshot is one of a machine's snapshots, whoever took it.
type Snapshot struct {
	Name     string
	External bool
	Processor
}

var _ provider.MovePlanner = planner{}

// CheckMove implements provider.MovePlanner.
func (p planner) CheckMove(m *record.Machine, survey *provider.Survey) provider.Obstacles {
	target, _ := survey.Details.(*Host)
	needs := p.host.Domains[m.UUID].Needs
	switch {
	case m.Adopted != nil:
		return provider.Obstacles{Refusal: fault.Permanent("it was imported").Try("run `drover replace %s` first, which deletes its root disk", m.Hostname)}
	case needs == nil || target == nil || target.Guests == nil:
		return provider.Obstacles{Refusal: fault.Permanent("its domain was not found").Try("run `drover up` first")}
	}
	return provider.Obstacles{NotLive: p.whyNotLive(needs, target), Refusal: cmp.Or(needs.Foreign, p.checkState(m, needs, target), p.checkTarget(m, needs, target))}
}

func (p planner) whyNotLive(needs *Needs, target *Host) (reasons []string) {
	add := func(applies bool, reason string) {
		if applies {
			reasons = append(reasons, reason)
		}
	}
	add(len(needs.Snapshots) > 0, "it has snapshots")
	add(needs.Mounts, "it has mounts, whose files do not move")
	add(needs.HostDevices, "it uses a device of its host, and will take the one with the same address on the new host")
	add(needs.Asleep, "it is in sleep mode")
	add(needs.LongName, "its domain's name is too long for a socket")
	processor := target.Guests.cannotResume(p.host.Guests, needs.Processor)
	add(processor != "", processor)
	access := max(p.host.Access, target.Access)
	add(access == TLS, "qemu+tls cannot carry a running guest")
	add(access == TCP, "qemu+tcp cannot carry a running guest, and will carry its disks unencrypted")
	add(p.host.Security == SELinux || target.Security == SELinux, "SELinux does not let QEMU send a guest through SSH")
	return reasons
}

// checkState refuses a machine with saved state that would be lost.
func (p planner) checkState(m *record.Machine, needs *Needs, target *Host) error {
	if needs.Saved {
		return fault.Permanent("its memory is saved to disk").Try("run `drover start %s` first", m.Hostname)
	}
	for _, snapshot := range needs.Snapshots {
		if snapshot.External {
			return fault.Permanent("its snapshot %s is external", snapshot.Name).Try("delete it with %s", p.host.Virsh.Command("snapshot-delete", m.UUID, snapshot.Name))
		}
		if why := target.Guests.cannotResume(p.host.Guests, snapshot.Processor); why != "" {
			return fault.Permanent("its snapshots could not be restored there, because %s", why).Try("delete them first: `drover snapshot list` shows them")
		}
	}
	return nil
}

// checkTarget refuses a host that lacks something which the machine needs.
func (p planner) checkTarget(m *record.Machine, needs *Needs, target *Host) error {
	has, firmware := target.Guests, needs.Firmware
	if known := p.host.Guests.Firmware; firmware == "" && len(known) > 0 {
		firmware = known[0]
	}
	switch {
	case needs.UEFI && !has.UEFI:
		return fault.Permanent("that host has no UEFI firmware").Try(InstallUEFI)
	case needs.UEFI && slices.Contains(p.host.Guests.Firmware, firmware) && !slices.Contains(has.Firmware, firmware):
		return fault.Permanent("that host lacks the firmware %s, and the machine's UEFI variables may not fit another", firmware).Try(ReplaceInstead)
	case needs.TPM && !has.TPM:
		return fault.Permanent("that host has no TPM emulator").Try(InstallTPM)
	}
	if err := target.folderProblem(target.Pool, m); err != nil {
		return err
	}
	// What an interrupted move has left there takes space too, and will be removed.
	if pool := target.Pools[target.Pool]; pool.Active && !pool.Volumes[m.Root] {
		return CheckSpace(target.Pool, pool, needs.Space)
	}
	return nil
}
