package provider

import (
	"context"
	"net/netip"

	"github.com/drover-vm/drover/internal/record"
)

// Adopter is a provider whose stacks can take over what another tool made.
type Adopter interface {
	Provider
	// Holdings describes every object, whoever owns it.
	Holdings(ctx context.Context) (*Holdings, error)
}

// Holdings are all that a hypervisor has.
type Holdings struct {
	Domains  []HeldDomain
	Networks []HeldNetwork
	// Volumes are those of the running pools.
	Volumes []HeldVolume
	Pools   map[string]Pool
}

// HeldDomain is a machine's definition.
type HeldDomain struct {
	Name, UUID string
	CPUs       int
	Memory     int64
	Autostart  bool
	UEFI, TPM  bool
	// Disks and NICs are in the order of the definition.
	Disks []HeldDisk
	NICs  []HeldNIC
	// Files has the path of all that it reads, now or when it next starts.
	Files map[string]bool
}

// HeldDisk is a disk, but not a CD-ROM. Its Path is empty if it is on the network.
type HeldDisk struct{ Target, Path string }

// HeldNIC is an interface on a Network, on a Bridge, straight on a host's Device, or on none of them.
type HeldNIC struct{ MAC, Network, Bridge, Device string }

// HeldNetwork is a virtual network's definition.
type HeldNetwork struct {
	Name, UUID, Bridge string
	// Forward is libvirt's mode, and empty for an isolated network.
	Forward string
	// Host is the hypervisor's first IPv4 address there, with the subnet's length.
	Host   netip.Prefix
	DHCP   bool
	Domain string
	MTU    int
	// Reservations map each reserved address to its MAC.
	Reservations map[netip.Addr]string
}

// HeldVolume is a storage volume.
type HeldVolume struct {
	record.Volume
	Image
	Key, Path string
	// Backing is the path of the image that it is built on, or empty.
	Backing string
}
