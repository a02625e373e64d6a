// Package spec is a stack as it travels to the workers: defaults filled in, files read and secrets sealed.
//
// Its JSON is stored in workflow history, so it is kept apart from the stack file's types. It
// borrows only their enumerations.
package spec

import (
	"net/netip"
	"strconv"
	"time"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
)

// Version is the format of a run's request, of which a Stack is the main part. A worker reads every format up to its own.
const Version = 2

// Stack is what the user wants to exist.
type Stack struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Target  Target `json:"target"`
	// Owner is who asks, as DROVER_OWNER gives it. It is empty for an expiry, and in format 1.
	Owner string `json:"owner,omitempty"`
	// Networks starts with the primary one.
	Networks []Network `json:"networks,omitempty"`
	// Groups lists every group in the order of the file, empty ones too.
	Groups   []string  `json:"groups,omitempty"`
	Machines []Machine `json:"machines,omitempty"`
	// Profiles hold the settings that machines share, once each.
	Profiles  []Profile     `json:"profiles,omitempty"`
	Inventory Inventory     `json:"inventory,omitzero"`
	TTL       time.Duration `json:"ttl,omitempty"`
	// SSHFrom is ssh.from. It is not in format 1.
	SSHFrom []netip.Prefix `json:"sshFrom,omitempty"`
	// OwnKeys are the public keys of whoever started the run, for profiles that ask for them.
	OwnKeys []string `json:"ownKeys,omitempty"`
	Sealed  seal.Box `json:"sealed"`
}

// Target says where a stack lives and how its guests are reached.
type Target struct {
	// URI is libvirt's, or openstack://CLOUD.
	URI  string `json:"uri"`
	Pool string `json:"pool,omitempty"`
	// Jump is "auto", "none" or [user@]host[:port].
	Jump string `json:"jump,omitempty"`
	// JumpKey is the path of a private key for the jump host.
	JumpKey string `json:"jumpKey,omitempty"`
}

// Network is one that the stack owns, or borrows when Existing or Bridge is set.
type Network struct {
	// Key is its name under `networks`, and empty for the primary network.
	Key      string            `json:"key,omitempty"`
	Mode     stack.NetworkMode `json:"mode,omitempty"`
	CIDR     netip.Prefix      `json:"cidr,omitzero"`
	Domain   string            `json:"domain,omitempty"`
	MTU      int               `json:"mtu,omitempty"`
	Reserved []Range           `json:"reserved,omitempty"`
	Existing string            `json:"existing,omitempty"`
	Bridge   string            `json:"bridge,omitempty"`
	Gateway  netip.Addr        `json:"gateway,omitzero"`
	DNS      []netip.Addr      `json:"dns,omitempty"`
	External string            `json:"external,omitempty"`
}

// Borrowed reports whether the network belongs to someone else.
func (n Network) Borrowed() bool { return n.Existing != "" || n.Bridge != "" }

// Range is the addresses from First to Last.
type Range struct {
	First netip.Addr `json:"first"`
	Last  netip.Addr `json:"last"`
}

// ID is a machine's identity: its group, and its name or else its index.
type ID struct {
	Group string `json:"group"`
	Key   string `json:"key"`
}

// Machine is what sets one machine apart from the others of its profile.
type Machine struct {
	Hostname string `json:"hostname"`
	Group    string `json:"group"`
	Index    int    `json:"index"`
	// Suffix ends the names of its objects: its name, its index, or nothing if it is uncounted.
	Suffix string `json:"suffix,omitempty"`
	// Profile is an index into Stack.Profiles.
	Profile int `json:"profile"`
	// NICs starts with the primary interface.
	NICs []NIC `json:"nics"`
	// Vars is a JSON object of Ansible variables.
	Vars seal.Ref `json:"vars,omitempty"`
}

// ID returns the machine's identity.
func (m Machine) ID() ID {
	if m.Suffix == "" {
		return ID{Group: m.Group, Key: strconv.Itoa(m.Index)}
	}
	return ID{Group: m.Group, Key: m.Suffix}
}

// NIC is an interface, with whatever the file fixes about it.
type NIC struct {
	// Network is a Network's Key.
	Network string     `json:"network,omitempty"`
	MAC     string     `json:"mac,omitempty"`
	Address netip.Addr `json:"address,omitzero"`
	// Offset is the address as a host number in the network, or 0.
	Offset int    `json:"offset,omitempty"`
	Model  string `json:"model,omitempty"`
}

// Inventory is how the Ansible inventory is written.
type Inventory struct {
	// Path is absolute, on the host where the command ran.
	Path   string                `json:"path,omitempty"`
	Format stack.InventoryFormat `json:"format,omitempty"`
	// Vars is a JSON object of Ansible variables.
	Vars   seal.Ref            `json:"vars,omitempty"`
	Groups map[string][]string `json:"groups,omitempty"`
}

// ProfileOf returns m's profile.
func (s *Stack) ProfileOf(m Machine) *Profile { return &s.Profiles[m.Profile] }
