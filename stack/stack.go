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
	// Moved lists the former names of groups and machines, in the order of the file.
	Moved []Move
	// TTL is the time after the last `up` at which the stack is removed. It is 0 if the stack never expires.
	TTL time.Duration
	// Heal is nil unless the stack keeps its machines up.
	Heal *Heal
	// OwnKeys are the user's public keys, including the public key of SSH.Key. Machines that do not set authorized_keys get these.
	OwnKeys []string
	// Missing lists the things that the file refers to, but that this host does not have: a secret's environment variable,
	// a key or secret file, a local image, an ISO or an Ignition file. The stack file is valid, but `up` needs these things.
	// A missing secret is replaced by a placeholder, so that the stack can still be rendered.
	Missing Problems
	// Warnings lists the lines of the user's cloud-init and Ignition files that will not work as they are written.
	Warnings Problems
}

// Group is a set of machines with one purpose. It may be empty.
type Group struct {
	Name string
	// Counted is true if the group has `count`. The hostnames of its machines then end in their index.
	Counted  bool
	Machines []Machine
}

// Machine is one machine. Its settings are merged from the defaults, its group's keys and its own keys.
type Machine struct {
	// Index is the machine's position in its group, from 0. Named machines are numbered in the order of the file.
	Index int
	// Name is set for a machine listed under `machines`.
	Name     string
	Hostname string
	// Settings are the merged keys. If AddressOffset is inherited, Index has already been added to it.
	// The machines of a group with `count` share the same maps, roles and lists in memory. Only NICs is copied.
	Settings
	// Configured has an entry for each interface, starting with the primary one, if the machine has a `network_config`.
	Configured []ConfiguredNIC
}

// interfaces returns the primary interface, and then the extra ones.
func (m Machine) interfaces() []NIC {
	return append([]NIC{{Address: m.Address, AddressOffset: m.AddressOffset, MAC: m.MAC}}, m.NICs...)
}

// SSH says how guests are reached.
type SSH struct {
	// Key is the path of one of the user's private keys. Drover authorises its public key on every machine,
	// and offers the key to the jump host.
	Key string `yaml:"key" is:"line"`
	// Jump is "auto", "none" or [user@]host[:port].
	Jump string `yaml:"jump" is:"jump" default:"auto"`
	// From lists the addresses that may connect to SSH and to the probes' ports, in the stack's own security group on OpenStack.
	// If it is empty, only the address from which Drover connects is allowed.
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

// Network is a network of the stack. The stack borrows it if Existing or Bridge is set, and owns it otherwise.
type Network struct {
	Mode NetworkMode `yaml:"mode" oneof:"nat route isolated"`
	// CIDR is optional. Without it, the primary network gets a free /24, and an extra network is layer 2 only.
	CIDR     netip.Prefix   `yaml:"cidr"`
	Domain   string         `yaml:"domain" is:"domain"`
	MTU      int            `yaml:"mtu" range:"576 65535"`
	Reserved []AddressRange `yaml:"reserved"`
	// Existing names a libvirt or Neutron network. It is "/ports" when every machine borrows a port, and the file names no network.
	Existing string       `yaml:"existing" is:"object"`
	Bridge   string       `yaml:"bridge" is:"interface"`
	Gateway  netip.Addr   `yaml:"gateway"`
	DNS      []netip.Addr `yaml:"dns"`
	// External is the OpenStack external network that the stack's router connects to.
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
	// Groups are extra Ansible groups. After Load, each member is a group's name or a full hostname.
	Groups map[string][]string `yaml:"groups" keys:"section" is:"line"`
}

// Vars are Ansible variables. Each value is any YAML value, held as JSON.
type Vars map[string]json.RawMessage
