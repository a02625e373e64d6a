package provider

import (
	"net/netip"

	"github.com/drover-vm/drover/internal/record"
)

// Power is a machine's power state.
type Power string

// The power states.
const (
	Absent  Power = "absent"
	Stopped Power = "stopped"
	Running Power = "running"
	Paused  Power = "paused"
	Crashed Power = "crashed"
	// Unknown is only in a survey. The machine's host is out of reach.
	Unknown Power = "unknown"
)

// State is what the hypervisor knows of one machine.
type State struct {
	Power Power
	// Why explains a pause, a crash or an absence.
	Why string
	// PoolFull says that the machine is paused because its pool had no space for a write.
	PoolFull  bool
	CPUs      int
	Memory    int64
	Autostart bool
	// Transient says that the machine is running, but its definition was removed.
	Transient bool
	Progress  record.Progress
	// Public is the machine's floating IP. Drover connects to that, and not to the machine's own address.
	Public netip.Addr
}

// Observed is the state of a machine and of its devices, as a survey found it.
type Observed struct {
	State
	// Renamed is the domain's name, if someone has changed it.
	Renamed string
	// HasResources says that the machine has some object that no other field shows, such as a network port.
	HasResources bool
	// OwnFloatingIP is the floating IP that Drover allocated for the machine, whether or not it is attached.
	OwnFloatingIP netip.Addr

	// Disk is the root disk's size, or 0 if the machine has none.
	Disk int64
	// ForeignDisk says that someone else's volume has the root disk's name.
	ForeignDisk bool
	// RootDetached says that the root disk is missing from the machine's definition, or from the running machine.
	RootDetached bool
	// RootWritten says that a guest has written to the root disk. It is false if the provider cannot tell.
	RootWritten bool
	// Disks has the size of each extra disk that exists, by name. It is nil if none exists.
	Disks map[string]int64
	// Overwritten names the machine's disk volumes that no longer hold a disk image.
	Overwritten []string
	// OtherDisks names the disks, folders and host devices that the running machine can write to, apart from its own volumes.
	OtherDisks []string

	// LostDisks names the recorded extra disks that are not attached to the machine, sorted.
	// LostNICs has the MACs of the interfaces that are not attached. Both are empty for a machine that is Absent.
	LostDisks, LostNICs []string
	// RemovedNICs has the indexes of the extra interfaces for which Devices.RemoveNIC has nothing left to do.
	RemovedNICs []int
	// Unplugged describes each interface of the running machine that carries no traffic.
	Unplugged []string
}
