package provider

import (
	"net/netip"

	"github.com/drover-vm/drover/internal/record"
)

// Resources are all the objects that a hypervisor has.
type Resources struct {
	Domains  []DomainInfo
	Networks []NetworkInfo
	// Volumes lists the volumes of the pools that are running.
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
	// Files holds the path of every file that the domain reads, either now or when it next starts.
	Files map[string]bool
}

// DiskInfo is a disk. CD-ROMs are not included. Path is empty for a network disk.
type DiskInfo struct{ Target, Path string }

// NICInfo is a network interface. At most one of Network, Bridge and Device is set, and says what it is connected to.
// Device is a network device of the host.
type NICInfo struct{ MAC, Network, Bridge, Device string }

// NetworkInfo is a virtual network's definition.
type NetworkInfo struct {
	Name, UUID, Bridge string
	// Forward is libvirt's forward mode, such as "nat". It is empty for an isolated network.
	Forward string
	// Host is the hypervisor's first IPv4 address on the network, with the prefix length of the subnet.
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
	// Backing is the path of the volume's backing image. It is empty if there is none.
	Backing string
}

// Pool is a storage pool.
type Pool struct {
	Type   string
	Active bool
	// Folder is the pool's path on the hypervisor, if it has one.
	Folder string
	// Files says that the pool stores its volumes as files. Overlays work only in such a pool.
	Files   bool
	Free    int64
	Volumes map[string]bool
}
