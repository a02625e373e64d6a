package hostplan

import (
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Sockets says what can be plugged into a running domain.
type Sockets struct {
	// Free is the number of free PCI slots. Express is true if they take only PCI Express devices, as on a machine with UEFI.
	Free    int
	Express bool
	// SCSI is true if the domain has a SCSI controller.
	SCSI bool
	// LingeringMACs belong to interfaces that were removed, and that the guest has not released.
	LingeringMACs []string
}

// CanPlug implements provider.Planner.
func (p planner) CanPlug(m *record.Machine, add provider.Additions) bool {
	sockets := p.host.Domains[m.UUID].Sockets
	// QEMU cannot add a SATA disk to a running machine, or tell the guest that one has grown.
	if slices.ContainsFunc(slices.Concat(add.NewDisks, add.GrownDisks), func(d spec.Disk) bool { return d.Bus == stack.SATA }) {
		return false
	}
	for _, nic := range add.NICs {
		if slices.Contains(sockets.LingeringMACs, nic.MAC) || sockets.Express && !slices.Contains([]string{"", "virtio", "e1000e", "igb"}, nic.Model) {
			return false
		}
	}
	needed := len(add.NICs)
	for _, disk := range add.NewDisks {
		if disk.Bus != stack.SCSI || !sockets.SCSI {
			needed++
		}
		sockets.SCSI = sockets.SCSI || disk.Bus == stack.SCSI
	}
	return needed <= sockets.Free
}
