package hostplan

// This file plans the folders that `mounts` shares with a guest.

import (
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// InstallVirtiofsd is the remedy for a host that cannot share a folder by virtiofs.
const InstallVirtiofsd = "on the hypervisor, run `sudo apt install virtiofsd`, or `sudo dnf install virtiofsd`"

// Sharing says which ways of sharing a folder the host lacks. The zero Sharing lacks none.
type Sharing struct {
	NoVirtiofs, No9P bool
	// NoReadOnlyVirtiofs is true if libvirt cannot make virtiofsd refuse writes.
	NoReadOnlyVirtiofs bool
}

// SharedFolder is a folder that a domain has.
type SharedFolder struct {
	Folder   string
	ReadOnly bool
}

// shareChanges describes how a machine's shared folders differ from the wanted ones.
func (p planner) shareChanges(m *record.Machine, want []spec.Share) (reasons []string) {
	if m.Adopted != nil || p.Survey.Machines[m.UUID].Power == provider.Absent {
		return nil
	}
	has := maps.Clone(p.host.Domains[m.UUID].Shares)
	for _, share := range want {
		tag := spec.ShareTag(share.Path)
		switch was, exists := has[tag]; {
		case !exists:
			reasons = append(reasons, "mounts: shares "+share.Folder+" at "+share.Path)
		case was.Folder != share.Folder:
			reasons = append(reasons, "mounts: shares "+share.Folder+" at "+share.Path+", instead of "+was.Folder)
		case was.ReadOnly && !share.ReadOnly:
			reasons = append(reasons, "mounts: "+share.Path+" becomes writable")
		case was.ReadOnly != share.ReadOnly:
			reasons = append(reasons, "mounts: "+share.Path+" becomes read-only")
		}
		delete(has, tag)
	}
	for _, tag := range slices.Sorted(maps.Keys(has)) {
		reasons = append(reasons, "mounts: no longer shares "+has[tag].Folder)
	}
	return reasons
}

// checkShares refuses the shares that the host cannot provide, and says what a new share rules out.
func (p planner) checkShares(m *record.Machine, shares []spec.Share) {
	for _, share := range shares {
		if m.Adopted != nil || p.host.Domains[m.UUID].Shares[spec.ShareTag(share.Path)] == (SharedFolder{share.Folder, share.ReadOnly}) {
			continue
		}
		p.Warn("group %s has mounts, so the stack cannot have snapshots: QEMU cannot save a machine with a shared folder", m.Group)
		switch host := p.host.Sharing; {
		case host.NoVirtiofs && (host.No9P || !share.ReadOnly):
			// QEMU serves 9p itself, as its own user. It may not write to the user's folder, or give a file to the user.
			p.Refuse(fault.Permanent("group %s: the mount %s needs virtiofsd, which the hypervisor does not have", m.Group, share.Path).Try(InstallVirtiofsd))
		case host.NoVirtiofs:
			p.Warn("the hypervisor has no virtiofsd, so %s is shared by 9p, which is slower and which many cloud images lack: %s", share.Path, InstallVirtiofsd)
		case host.NoReadOnlyVirtiofs && share.ReadOnly:
			p.Warn("%s is mounted read-only, but root in the guest could remount it: the hypervisor enforces `readonly` only with libvirt 11 or later", share.Path)
		}
	}
}
