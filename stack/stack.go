// Package stack reads Drover's stack files: it merges them, checks them and fills in the defaults.
package stack

import (
	"encoding/json"
	"net/netip"
	"time"
)

// Stack is a checked stack file, with every default filled in and every machine listed.
type Stack struct {
	Name    string
	Libvirt Libvirt
	// OpenStack is nil for a stack on libvirt.
	OpenStack *OpenStack
	Network   Network
	Networks  map[string]Network
	SSH       SSH
	// Groups are in the order of the file.
	Groups    []Group
	Inventory Inventory
	// TTL is how long after the last `up` the stack is removed, or 0.
	TTL time.Duration
	// OwnKeys are the user's public keys, with that of SSH.Key. They serve machines that set no authorized_keys.
	OwnKeys []string
	// Missing lists what the file names but this host lacks: an environment variable that holds
	// a secret, a key or secret file, a local image, an ISO or an Ignition file. The file is sound, but it
	// cannot be brought up as it is. A missing secret holds a stand-in, so that the stack still renders.
	Missing Problems
}

// Group is a set of machines with one purpose. It may be empty.
type Group struct {
	Name string
	// Counted says that the group has `count`, so its machines' names end in their index.
	Counted  bool
	Machines []Machine
}

// Machine is one machine, with the defaults, its group's keys and its own merged.
type Machine struct {
	// Index counts from 0 within the group. Named machines count in the order of the file.
	Index int
	// Name is set for a machine listed under `machines`.
	Name     string
	Hostname string
	// Settings hold this machine's own AddressOffset: an inherited one has Index added.
	// The machines of a counted group share their maps, roles and lists, except for NICs.
	Settings
}

// Libvirt names the hypervisor. For a stack on OpenStack, URI is empty.
type Libvirt struct {
	URI  string `yaml:"uri" is:"text"`
	Pool string `yaml:"pool" is:"object" default:"default"`
}

// SSH says how guests are reached.
type SSH struct {
	// Key is the path of a private key of the user's. Its public half is authorised on every
	// machine, and it is offered to the jump host.
	Key string `yaml:"key" is:"line"`
	// Jump is "auto", "none" or [user@]host[:port].
	Jump string `yaml:"jump" is:"jump" default:"auto"`
	// From lists who may reach SSH and the probes' ports through the stack's own security group, on OpenStack.
	// If it is empty, that is the address from which Drover connects.
	From []AddressOrSubnet `yaml:"from"`
}

// NetworkMode says how an owned network reaches the outside.
type NetworkMode string

// The modes of an owned network.
const (
	NAT      NetworkMode = "nat"
	Route    NetworkMode = "route"
	Isolated NetworkMode = "isolated"
)

// Network is one that the stack owns, or borrows when Existing or Bridge is set.
type Network struct {
	Mode NetworkMode `yaml:"mode" oneof:"nat route isolated"`
	// CIDR may be unset: the primary network then takes a free /24, and another is a bare wire.
	CIDR     netip.Prefix   `yaml:"cidr"`
	Domain   string         `yaml:"domain" is:"domain"`
	MTU      int            `yaml:"mtu" range:"576 65535"`
	Reserved []AddressRange `yaml:"reserved"`
	// Existing names a libvirt or Neutron network. It is "/ports" when every machine borrows a port, and the file names no network.
	Existing string       `yaml:"existing" is:"object"`
	Bridge   string       `yaml:"bridge" is:"interface"`
	Gateway  netip.Addr   `yaml:"gateway"`
	DNS      []netip.Addr `yaml:"dns"`
	// External is the OpenStack network through which an owned one reaches the outside.
	External string `yaml:"external" is:"line"`
}

// Borrowed reports whether the network belongs to someone else.
func (n Network) Borrowed() bool { return n.Existing != "" || n.Bridge != "" }

// InventoryFormat is a syntax that Ansible reads.
type InventoryFormat string

// The inventory's formats.
const (
	INI  InventoryFormat = "ini"
	YAML InventoryFormat = "yaml"
	JSON InventoryFormat = "json"
)

// Inventory describes the Ansible inventory that `up` writes.
type Inventory struct {
	Path   string          `yaml:"path" is:"line"`
	Format InventoryFormat `yaml:"format" oneof:"ini yaml json"`
	Vars   Vars            `yaml:"vars" keys:"variable"`
	// Groups are further groups. Once loaded, each member is a group's name or a full hostname.
	Groups map[string][]string `yaml:"groups" keys:"section" is:"line"`
}

// Vars are Ansible variables. Each value is any YAML value, held as JSON.
type Vars map[string]json.RawMessage
