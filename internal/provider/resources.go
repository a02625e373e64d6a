package provider

import (
	"net/netip"

	"github.com/drover-vm/drover/internal/record"
)

// Resources are all the objects that a hypervisor has.
type Resources struct {
	Domains  []DomainInfo
	Networks []NetworkInfo
	// Volumes are those of the running pools.
	Volumes []VolumeInfo
	Pools   map[string]Pool
}

// DomainInfo is a machine's definition.
type DomainInfo struct {
	Name, UUID string
	CPUs       int
	Memory     int64
	Autostart  bool
	UEFI, TPM  bool
	// Disks and NICs are in the order of the definition.
	Disks []DiskInfo
	NICs  []NICInfo
	// Files has the path of all that it reads, now or when it next starts.
	Files map[string]bool
}

// DiskInfo is a disk, but not a CD-ROM. Its Path is empty if it is on the network.
type DiskInfo struct{ Target, Path string }

// NICInfo is an interface on a Network, on a Bridge, straight on a host's Device, or on none of them.
type NICInfo struct{ MAC, Network, Bridge, Device string }

// NetworkInfo is a virtual network's definition.
type NetworkInfo struct {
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

// VolumeInfo is a storage volume.
type VolumeInfo struct {
	record.Volume
	Image
	Key, Path string
	// Backing is the path of the image that it is built on, or empty.
	Backing string
}

// Pool is a storage pool.
type Pool struct {
	Type   string
	Active bool
	// Folder is the pool's path on the hypervisor, if it has one.
	Folder string
	// Files says that the pool's volumes are files, which overlays need.
	Files   bool
	Free    int64
	Volumes map[string]bool
}
