package provider

import (
	"net/netip"

	"github.com/drover-vm/drover/internal/record"
)

// Cloud is what a stack can borrow from an OpenStack project. Images and Keypairs hold only those that the query's stack names.
type Cloud struct {
	Flavors        []record.Flavor
	Images         []CloudImage
	Keypairs       []Keypair
	ServerGroups   []Resource
	SecurityGroups []Resource
	Networks       []CloudNetwork
	Ports          []Port
	Volumes        []Resource
	// A floating IP's Name is its address.
	FloatingIPs []FloatingIP
}

// Resource is an object of a cloud. Any number may have one name.
type Resource struct {
	ID, Name string
	// User describes what has a port, a volume or a floating IP, and is empty for a free one.
	User string
	// Seat is that user's, if it is a machine of Drover's.
	Seat string
}

// Common returns what every kind of object has.
func (r Resource) Common() Resource { return r }

// CloudImage is a Glance image, with the least that Nova boots it on.
type CloudImage struct {
	Resource
	Memory, Disk int64
}

// Keypair is a user's public key.
type Keypair struct {
	Resource
	PublicKey string
}

// CloudNetwork is a Neutron network.
type CloudNetwork struct {
	Resource
	External bool
	// Foreign says that it is another project's, where only an administrator may choose a port's MAC.
	Foreign bool
}

// Port is a Neutron port. Network is an ID.
type Port struct {
	Resource
	Network, MAC string
	Address      netip.Addr
}

// FloatingIP is an address on an external network. Network and Port are IDs.
type FloatingIP struct {
	Resource
	Network, Port string
}
