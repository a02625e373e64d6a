package provider

import (
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Query says what a survey must cover.
type Query struct {
	// Record's machines are inspected. It may be nil.
	Record *record.Record
	// Stack is a name. If Record is nil, Survey.Orphans lists the machines that are left of that stack.
	Stack string
	// Overlays asks for Survey.Overlays, which takes a call for each volume of the pools.
	Overlays bool
	// Pool is where new volumes would go. It is listed, as are the record's pools.
	Pool string
	// Borrowed volumes are described in Survey.Images, as the record's bases are.
	Borrowed []record.Volume
	// Profiles are those that the plan is for. On OpenStack, Survey.Cloud covers what they name.
	Profiles []spec.Profile
	// Sources asks for Observed.Source and Cloud.Reach, which may take a login to the jump host.
	Sources bool
}

// RecordedPools lists the pools in which the record has volumes, sorted.
func (q Query) RecordedPools() []string {
	if q.Record == nil {
		return nil
	}
	var names []string
	for _, m := range q.Record.Machines {
		names = append(names, m.Pool)
		for _, v := range m.Volumes() {
			names = append(names, v.Pool)
		}
	}
	for _, b := range q.Record.Bases {
		names = append(names, b.Volume.Pool)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Survey is what a hypervisor holds, as far as a plan needs to know.
type Survey struct {
	Host Host
	// Pools has the pools of the query that exist.
	Pools map[string]Pool
	// Domains maps the name of every machine, whoever owns it, to its UUID.
	Domains map[string]string
	// Networks has every network, by name.
	Networks map[string]Network
	// Machines has each machine of the record, by UUID.
	Machines map[string]Observed
	Images   map[record.Volume]Image
	// Overlays maps a volume of the record to one that is built on it and is not the stack's.
	Overlays map[record.Volume]string
	// Orphans are the sorted names of domains that Drover made for a stack whose record is gone.
	Orphans []string
	// Cloud is set on OpenStack.
	Cloud *Cloud
}

// Has reports whether a volume exists.
func (s *Survey) Has(v record.Volume) bool { return s.Pools[v.Pool].Volumes[v.Name] }

// Host is the hypervisor itself.
type Host struct {
	Version string
	// Accelerated says that guests run on KVM and are not emulated.
	Accelerated bool
	CPUs        int
	Memory      int64
	FreeMemory  int64
	// Subnets maps each subnet that the host is on to its interface.
	Subnets map[netip.Prefix]string
}

// Pool is a storage pool.
type Pool struct {
	Type   string
	Active bool
	// Folder is its path on the hypervisor, if it has one.
	Folder string
	// Files says that its volumes are files, which overlays need.
	Files   bool
	Free    int64
	Volumes map[string]bool
}

// Network is a virtual network, whoever owns it.
type Network struct {
	UUID    string
	Active  bool
	Subnets []netip.Prefix
	// Mode is libvirt's forward mode, or "isolated". Other providers leave it empty.
	Mode string
	// Transient says that it runs, and has no definition for the hypervisor's next boot.
	Transient bool
	// Taken has the host's own addresses and the reserved ones.
	Taken []netip.Addr
	// NeutronID and RouterID are set for one of the record's on OpenStack.
	NeutronID, RouterID string
}

// Image describes a volume that holds an image.
type Image struct {
	Format string
	Size   int64
}

// Power is a machine's state.
type Power string

// The states of a machine.
const (
	Absent  Power = "absent"
	Stopped Power = "stopped"
	Running Power = "running"
	Paused  Power = "paused"
	Crashed Power = "crashed"
)

// State is what the hypervisor knows of one machine.
type State struct {
	Power Power
	// Why explains a pause, a crash or an absence.
	Why string
	// PoolFull says that it is paused because its pool had no space for a write.
	PoolFull  bool
	CPUs      int
	Memory    int64
	Autostart bool
	// Transient says that it runs, but its definition was removed.
	Transient bool
	Progress  record.Progress
	// Public is a floating IP, at which the machine is reached in place of its own address.
	Public netip.Addr
}

// Observed is a machine's state, and that of its devices.
type Observed struct {
	State
	// Disk is the root disk's size, or 0 if the machine has none.
	Disk int64
	// ForeignDisk says that someone else's volume has the root disk's name.
	ForeignDisk bool
	// Disks has the size of each of the record's extra disks that exists, by name. It is nil if none does.
	Disks map[string]int64
	// LostDisks names the record's extra disks that a machine which exists does not have attached, sorted.
	// LostNICs has the MACs of such interfaces.
	LostDisks, LostNICs []string
	// Drift describes what else was changed by hand, and is repaired by a restart. Unplugged is the part of it that cuts a network off.
	Drift, Unplugged []string
	// RootDetached says that its definition, or the running machine, lacks the root disk.
	RootDetached bool
	// Layers maps a disk volume of the machine to a file that has newer data on top of it, as after an external snapshot.
	Layers map[string]string
	// RootWritten says that a guest has written to the root disk. Only libvirt can tell.
	RootWritten bool
	// Overwritten names the machine's disk volumes that no longer hold a disk image.
	Overwritten []string
	// OtherDisks names the disks, folders and host devices that the running machine can write to, beyond its own volumes.
	OtherDisks []string
	// Screen is the TCP address on which the running machine's screen listens, or the zero address. It is nil if that is not known.
	Screen *netip.Addr
	// Renamed is the domain's name, if that is no longer the recorded one.
	Renamed string

	// The rest is for OpenStack. Remains says that the machine has anything there, if only a port. Its extra disks and OwnFloatingIP do not count.
	Remains bool
	// Flavor is a name.
	Flavor string
	// PortGroups has the sorted IDs of the security groups of each of its own ports that can have any.
	PortGroups [][]string
	// Addresses are those of its ports. Source is the address from which this process would connect to it, if the query asks and it is known.
	Addresses []netip.Addr
	Source    netip.Addr
	// OwnFloatingIP is the address that Drover took for the machine, whether or not it is attached.
	OwnFloatingIP netip.Addr
	// FloatingIPMoved says that this address is on a port that is not the machine's.
	FloatingIPMoved bool
	// IDs are those of its objects that exist.
	IDs record.IDs
	// Copies are someone else's, although they carry the machine's marks.
	Copies []Copy
	// Namesakes are other servers with its name, and other stacks' or users' volumes with that of its root volume.
	Namesakes []Copy
}
