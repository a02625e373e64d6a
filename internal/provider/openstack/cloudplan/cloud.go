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
	// GroupQuota is set if the plan may have to create that group, and the cloud reports its quota.
	GroupQuota *GroupQuota
	Reach      Reach
}

// Server is what a survey finds out about a machine on OpenStack, in addition to provider.Observed.
type Server struct {
	// Flavor is the name of the server's flavor. It is empty if the machine has no server.
	Flavor string
	// PortGroups has a sorted list of security group IDs for each of the machine's own ports. It leaves out ports that cannot have
	// security groups.
	PortGroups [][]string
	// Addresses are the addresses of the machine's ports.
	Addresses []netip.Addr
	// Source is the address from which this process would connect to the machine, if that is needed and known.
	Source netip.Addr
	// FloatingIPMoved says that the machine's own floating IP is attached to someone else's port.
	FloatingIPMoved bool
	// IDs are the IDs of the machine's objects that exist.
	IDs record.IDs
	// Copies are someone else's objects, although they carry the machine's marks.
	Copies []Copy
	// SameName lists other servers with the machine's name, and other volumes with the name of its root volume.
	SameName []Copy
}

// NetworkIDs are the IDs of a network and its router. An ID is empty if a retried request has left a duplicate of that object.
type NetworkIDs struct{ Network, Router string }

// GroupQuota is how many more security groups and rules the project's quota allows.
type GroupQuota struct{ Groups, Rules int }

// OwnGroup is a stack's own security group. Rules leaves out the rules that users have added. HasDuplicate says that a retried
// request created a second group.
type OwnGroup struct {
	ID           string
	Rules        []record.Rule
	HasDuplicate bool
}

// Reach says whether Drover can tell which address its connections come from, as machines see them.
type Reach struct {
	// BehindNAT maps the ID of an external network with public addresses to the private address from which Drover connects to it.
	BehindNAT map[string]netip.Addr
	// Err says why Drover could not get the jump host's address.
	Err error
}

// Resource is an object in a cloud. Several objects may have the same name.
type Resource struct {
	ID, Name string
	// User describes what a port, a volume or a floating IP is attached to, such as "server web-0". It is empty if the object is free.
	User string
	// SlotID is the slot of that user, if the user is one of Drover's machines.
	SlotID string
}

// Common returns the fields that every kind of object has.
func (r Resource) Common() Resource { return r }

// Image is a Glance image. Memory and Disk are the minimum that Nova requires to boot it.
type Image struct {
	Resource
	Memory, Disk int64
	// Architecture is "" if the image names none.
	Architecture string
}

// Base is an image that Drover uploaded. Its ID is "" if the image has a duplicate.
type Base struct {
	ID          string
	Deactivated bool
}

// defaultArchitecture is assumed for an image that does not state its architecture.
const defaultArchitecture = "x86_64"

// FlavorNeeds is what a flavor asks of its host.
type FlavorNeeds struct {
	// Architecture is "" if the flavor runs on any architecture.
	Architecture string
	// Special says that the flavor needs a GPU, another device or a whole bare-metal node.
	Special bool
}

// Copy is an object that has a machine's marks but was not made by Drover, such as a restored backup.
type Copy struct {
	// Kind is "volume" or "server".
	Kind, Name, ID string
	// OriginalLost says that Drover's own object is gone, and that this copy could be mistaken for it.
	OriginalLost bool
}

// AdoptKey is the metadata key that a user sets on a copy of a lost volume, to make Drover use the copy. Its value is the copy's ID.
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
	// Foreign says that the network belongs to another project. On such a network, only an administrator may choose a port's MAC.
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
