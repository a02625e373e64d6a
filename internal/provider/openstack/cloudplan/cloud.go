// Package cloudplan is OpenStack's part of planning. It is pure: it reads a survey, and contacts nothing.
package cloudplan

import (
	"net/netip"

	"github.com/drover-vm/drover/internal/record"
)

// Cloud is the provider.Details of a survey of an OpenStack project: the stack's own objects, and those that it can borrow.
// Images and Keypairs hold only those that the stack file names.
type Cloud struct {
	// Servers has each machine of the record, by UUID.
	Servers map[string]Server
	// OwnNetworks has the IDs of each network of the record that exists, by UUID.
	OwnNetworks map[string]NetworkIDs
	Flavors     []record.Flavor
	// FlavorNeeds has what each flavor's extra specs ask for, by the flavor's ID.
	FlavorNeeds map[string]FlavorNeeds
	// Bases has the record's own images that exist, by the name of their volume.
	Bases          map[string]Base
	Images         []Image
	Keypairs       []Keypair
	ServerGroups   []Resource
	SecurityGroups []Resource
	Networks       []Network
	Ports          []Port
	Volumes        []Resource
	// A floating IP's Name is its address.
	FloatingIPs []FloatingIP
	// OwnGroup is the record's security group. It is nil if that does not exist.
	OwnGroup *OwnGroup
	// GroupRoom is set if a plan may have to make that group, and the cloud tells its quota.
	GroupRoom *GroupRoom
	Reach     Reach
}

// Server is what OpenStack shows of a machine, beyond provider.Observed.
type Server struct {
	// Flavor is a name. It is empty if the machine has no server.
	Flavor string
	// PortGroups has the sorted IDs of the security groups of each of the machine's own ports that can have any.
	PortGroups [][]string
	// Addresses are those of the machine's ports.
	Addresses []netip.Addr
	// Source is the address from which this process would connect to the machine, if that is needed and known.
	Source netip.Addr
	// FloatingIPMoved says that the machine's own floating IP is attached to someone else's port.
	FloatingIPMoved bool
	// IDs are those of the machine's objects that exist.
	IDs record.IDs
	// Copies are someone else's objects, although they carry the machine's marks.
	Copies []Copy
	// Namesakes are other servers with the machine's name, and other volumes with the name of its root volume.
	Namesakes []Copy
}

// NetworkIDs are the IDs of a network and its router. An ID is empty while a repeated request has left two such objects.
type NetworkIDs struct{ Network, Router string }

// GroupRoom is how many more security groups and rules the project's quota allows.
type GroupRoom struct{ Groups, Rules int }

// OwnGroup is a stack's own security group. Rules leaves out those that users have added. Twins says that a repeated request made a second group.
type OwnGroup struct {
	ID    string
	Rules []record.Rule
	Twins bool
}

// Reach says whether Drover can tell which address its connections come from, as machines see them.
type Reach struct {
	// BehindNAT maps the ID of an external network with public addresses to the private address from which Drover connects to it.
	BehindNAT map[string]netip.Addr
	// Err says why the jump host does not tell its address.
	Err error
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

// Image is a Glance image, with the least that Nova boots it on.
type Image struct {
	Resource
	Memory, Disk int64
	// Architecture is "" if the image names none.
	Architecture string
}

// Base is an image that Drover uploaded. Its ID is "" while it has a twin.
type Base struct {
	ID          string
	Deactivated bool
}

// DefaultArchitecture is that of an image that names none.
const DefaultArchitecture = "x86_64"

// FlavorNeeds is what a flavor asks of its host.
type FlavorNeeds struct {
	// Architecture is "" for any.
	Architecture string
	// Special says that it takes a GPU, another device or a whole bare-metal node.
	Special bool
}

// Copy is an object that has a machine's marks but was not made by Drover, such as a restored backup.
type Copy struct {
	// Kind is "volume" or "server".
	Kind, Name, ID string
	// StandsIn says that Drover's own object is gone, and that this one would pass for it.
	StandsIn bool
}

// AdoptKey is the key of metadata with which a user hands a copy of a lost volume to Drover. Its value is the copy's ID.
const AdoptKey = "drover:adopt"

// Keypair is a user's public key.
type Keypair struct {
	Resource
	PublicKey string
}

// Network is a Neutron network.
type Network struct {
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
