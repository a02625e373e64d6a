// Package spec has the types in which a stack is sent to the workers: with defaults filled in, files read and secrets sealed.
// Package compile makes a spec from a stack file.
//
// A spec's JSON is stored in workflow history and must stay readable. So these types are separate from the stack file's types,
// and share only their enumerations.
package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
)

// Version is the format of a run's request, of which a Stack is the main part. A worker reads every format up to its own.
const Version = 2

// Stack is what the user wants to exist.
type Stack struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Target  Target `json:"target"`
	// Owner is who started the run, from DROVER_OWNER. It is empty when an expiry started the run, and in format 1.
	Owner string `json:"owner,omitempty"`
	// Networks starts with the primary one.
	Networks []Network `json:"networks,omitempty"`
	// Groups lists every group in the order of the file, empty ones too.
	Groups   []string  `json:"groups,omitempty"`
	Machines []Machine `json:"machines,omitempty"`
	// Profiles holds each distinct set of machine settings once.
	Profiles  []Profile     `json:"profiles,omitempty"`
	Inventory Inventory     `json:"inventory,omitzero"`
	TTL       time.Duration `json:"ttl,omitempty"`
	// Heal is nil unless the stack keeps its machines up. It is not in format 1.
	Heal *Heal `json:"heal,omitempty"`
	// Moved lists the former names of groups and machines. It is not in format 1.
	Moved []Move `json:"moved,omitempty"`
	// Gateway is set if the target has Hosts.
	Gateway *Gateway `json:"gateway,omitempty"`
	// SSHFrom is ssh.from. It is not in format 1.
	SSHFrom []netip.Prefix `json:"sshFrom,omitempty"`
	// OwnKeys are the public keys of the user who started the run. A profile uses them if its FirstBoot.OwnKeys is true.
	OwnKeys []string `json:"ownKeys,omitempty"`
	Sealed  seal.Box `json:"sealed"`
}

// Target says where a stack lives and how its guests are reached.
type Target struct {
	// URI is a libvirt URI, or openstack://CLOUD.
	URI  string `json:"uri"`
	Pool string `json:"pool,omitempty"`
	// Jump is "auto", "none" or [user@]host[:port].
	Jump string `json:"jump,omitempty"`
	// JumpKey is the path of a private key for the jump host.
	JumpKey string `json:"jumpKey,omitempty"`
	// Hosts is libvirt.hosts, in the order of the file. URI and Pool are then those of the first host.
	Hosts []Host `json:"hosts,omitempty"`
	// Without names the hosts that the user has allowed to be out of reach.
	Without []string `json:"without,omitempty"`
}

// Network is a network of the stack. The stack owns it, unless Existing or Bridge is set.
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

// Move is a stack.Move.
type Move struct {
	From     string `json:"from"`
	Group    string `json:"group,omitempty"`
	Hostname string `json:"hostname,omitempty"`
}

// Machine is the settings that differ between the machines of one profile. Package field explains the tag `cost`.
type Machine struct {
	Hostname string `json:"hostname" cost:"replace"`
	Group    string `json:"group" cost:"replace"`
	Index    int    `json:"index" cost:"none"`
	// Suffix ends the names of the machine's resources. It is the machine's name or index, or empty if the group has no `count`.
	Suffix string `json:"suffix,omitempty" cost:"replace"`
	// Profile is an index into Stack.Profiles. The profile's own fields say what a change costs.
	Profile int `json:"profile" cost:"none"`
	// Host is set if Placement is Pinned. If it names another host than the machine is on, the machine moves.
	Host      string    `json:"host,omitempty" cost:"live"`
	Placement Placement `json:"placement,omitempty" cost:"none"`
	// NICs starts with the primary interface. The others can be added, changed and removed while the machine is kept.
	NICs []NIC `json:"nics"`
	// Vars is a JSON object of Ansible variables.
	Vars seal.Ref `json:"vars,omitempty" cost:"none"`
	// Outputs are sorted by name. Only one machine of a group has each name.
	Outputs []Output `json:"outputs,omitempty" cost:"none"`
}

// ID returns the machine's identity.
func (m Machine) ID() ID {
	if m.Suffix == "" {
		return ID{Group: m.Group, Key: strconv.Itoa(m.Index)}
	}
	return ID{Group: m.Group, Key: m.Suffix}
}

// NIC is a network interface. Drover chooses the MAC and the address if the stack file does not set them.
type NIC struct {
	// Network is a Network's Key.
	Network string     `json:"network,omitempty" cost:"replace"`
	MAC     string     `json:"mac,omitempty" cost:"replace"`
	Address netip.Addr `json:"address,omitzero" cost:"replace"`
	// Offset is the address as a host number in the network, or 0.
	Offset int    `json:"offset,omitempty" cost:"replace"`
	Model  string `json:"model,omitempty" cost:"replace"`
	// ConfiguredAddress and ConfiguredMAC come from network_config. They apply only to a new machine, as that file does.
	ConfiguredAddress netip.Addr `json:"configuredAddress,omitzero" cost:"none"`
	ConfiguredMAC     string     `json:"configuredMAC,omitempty" cost:"none"`
}

// Inventory says where and how the Ansible inventory is written.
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

// ProfilesByID returns the profile of each machine.
func (s *Stack) ProfilesByID() map[ID]*Profile {
	profiles := make(map[ID]*Profile, len(s.Machines))
	for _, m := range s.Machines {
		profiles[m.ID()] = s.ProfileOf(m)
	}
	return profiles
}

// Locate returns a spec that only says where the stack lives, which is enough to remove the stack.
func Locate(s *stack.Stack) *Stack {
	return &Stack{
		Version: Version,
		Name:    s.Name,
		Target:  Target{URI: uri(s), Pool: s.Libvirt.Pool, Jump: s.SSH.Jump, JumpKey: s.SSH.Key, Hosts: hostsOf(s.Libvirt)},
		Sealed:  seal.NewBox(),
	}
}

// Digest is equal for two specs that ask for the same machines, if both were compiled with the same key.
// It ignores the settings that differ between users, such as local paths.
func (s *Stack) Digest() string {
	shared := *s
	shared.OwnKeys, shared.Inventory.Path, shared.Target.JumpKey = nil, "", ""
	shared.Target.Without = nil
	shared.Profiles = slices.Clone(s.Profiles)
	for i := range shared.Profiles {
		shared.Profiles[i].FirstBoot.RunOrigins = nil // A new comment in the stack file changes them.
		if bake := shared.Profiles[i].Bake; bake != nil {
			shared.Profiles[i].Bake = new(*bake)
			shared.Profiles[i].Bake.RunOrigins = nil
		}
	}
	shared.Sealed = seal.Box{} // Each Ref is already derived from its text.
	sum := sha256.Sum256(field.JSON(shared))
	return hex.EncodeToString(sum[:12])
}
