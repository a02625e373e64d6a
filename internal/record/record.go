// Package record defines what Drover stores on the hypervisor: what a stack owns, who holds its lock, and how far each machine got.
// It is the only state that Drover needs.
package record

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/ipv4"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Record lists what a stack owns. It is written before anything is created, and deleted last.
type Record struct {
	Stack string `json:"stack"`
	// ID distinguishes this stack from an earlier or later stack of the same name.
	ID string `json:"id"`
	// Revision and Here are set for a stack on several hosts, each of which has a copy of the record. The copy with the highest
	// Revision is the current one. Here names the host that has this copy. They must come right after ID: see DecodeStamp.
	Revision int64  `json:"revision,omitempty" since:"2"`
	Here     string `json:"here,omitempty" since:"2"`
	Hosts    []Host `json:"hosts,omitempty" since:"2"`
	// Owner is the user who owns the stack. Anyone else must confirm each change. Format 1 has neither Owner nor Created.
	Owner   string    `json:"owner,omitempty" since:"2"`
	Created time.Time `json:"created,omitzero" since:"2"`
	// KeyCheck is derived from the stack's Secret. It shows whether a given secret is the right one.
	KeyCheck string `json:"keyCheck,omitempty" since:"2"`
	// Jump says how to reach the guests. Commands that have no stack file use it.
	Jump string `json:"jump,omitempty"`
	// Groups lists every group in the order of the stack file, including empty groups.
	Groups []string `json:"groups"`
	// Networks starts with the primary one.
	Networks []Network `json:"networks"`
	Bases    []Base    `json:"bases"`
	Machines []Machine `json:"machines"`
	// Gateways join the stack's own networks across its hosts. They are Drover's own, so users see them only in a plan.
	Gateways []Machine `json:"gateways,omitempty" since:"2"`
	// Tunnel is set if there are Gateways.
	Tunnel *Tunnel `json:"tunnel,omitempty" since:"2"`
	// Leftovers are removed as soon as their hosts can be reached.
	Leftovers []Leftover `json:"leftovers,omitempty" since:"2"`
	// Checks says when each machine counts as ready. Commands that have no stack file use it.
	Checks Checks `json:"checks,omitzero" since:"2"`
	// SecurityGroup is nil until a machine on OpenStack needs it. It is then kept until the stack is removed.
	SecurityGroup *SecurityGroup `json:"securityGroup,omitempty" since:"2"`
	// Folders maps each pool that holds the stack's volumes to its path on the hypervisor.
	Folders map[string]string `json:"folders,omitempty" since:"2"`
	// TTL is the stack file's ttl, and Expires is when it expires. Format 1 has only Expires.
	TTL       time.Duration `json:"ttl,omitempty" since:"2"`
	Expires   time.Time     `json:"expires,omitzero"`
	Snapshots []Snapshot    `json:"snapshots,omitempty"`
	// Heal is nil unless the last `up` had `heal`.
	Heal *Healing `json:"heal,omitempty" since:"2"`
	// Restoring is the snapshot's name while a restore is unfinished. Some machines may then be restored and others not.
	Restoring string `json:"restoring,omitempty" since:"2"`
	// Builder is set if the stack is a temporary one that bakes a layer.
	Builder *Builder `json:"builder,omitempty" since:"2"`

	// Unreadable is set when a list of records includes one that is damaged or too new. Stack is then the only other field that is set.
	Unreadable error `json:"-"`
}

// Network is a network whose subnet has been chosen. If the stack owns it, Gateway is the host's address.
type Network struct {
	spec.Network
	// Name and UUID are set for an owned network.
	Name string `json:"name,omitempty"`
	UUID string `json:"uuid,omitempty"`
	// Adopted is true if another tool defined the network. It may have settings that Drover does not know.
	Adopted bool `json:"adopted,omitempty"`
	// BorrowedID is the ID of a borrowed network on OpenStack.
	// Uplink is the ID of the external network that an owned network's router connects to.
	BorrowedID string `json:"borrowedID,omitempty"`
	Uplink     string `json:"uplink,omitempty"`
	// NeutronID and RouterID are the IDs of an owned network and its router, once they are known.
	NeutronID string `json:"neutronID,omitempty" since:"2"`
	RouterID  string `json:"routerID,omitempty" since:"2"`
	// RouterMAC is the MAC that goes with Gateway on every host, once the network has spanned several.
	RouterMAC string `json:"routerMAC,omitempty" since:"2"`
	// ChosenMTU is true if Drover has chosen the MTU to fit the tunnel, because the stack file set none.
	ChosenMTU bool `json:"chosenMTU,omitempty" since:"2"`
}

// FixedAddress returns the address that the stack file gives an interface on this network, or the zero address.
func (n *Network) FixedAddress(nic spec.NIC) netip.Addr {
	if !nic.Address.IsValid() && nic.Offset > 0 && n.CIDR.IsValid() {
		return ipv4.Add(n.CIDR.Addr(), nic.Offset)
	}
	return nic.Address
}

// NetworkPath returns the place of a network in the stack file: "network" for the primary one, or for example "networks.storage".
func NetworkPath(key string) string {
	if key == "" {
		return "network"
	}
	return "networks." + key
}

// Volume names a storage volume.
type Volume struct {
	Pool string `json:"pool"`
	Name string `json:"name"`
}

// Base is an image, an ISO or a layer in a pool. If the cache has an entry for its volume, other stacks may use it too.
type Base struct {
	// Key is the fingerprint of the image as the stack file gives it.
	// If the image's content changes, the key of each later copy also has a number: see CopyKey.
	// The key of a layer also has the name of its volume: see LayerKey.
	Key string `json:"key"`
	// Edition is the content version, from image.Identify. It is empty until the upload is complete, and in format 1.
	Edition string `json:"edition,omitempty" since:"2"`
	// Content, Steps and Parent are as in CachedImage. They are empty in format 1.
	Content string  `json:"content,omitempty" since:"2"`
	Steps   string  `json:"steps,omitempty" since:"2"`
	Parent  *Parent `json:"parent,omitempty" since:"2"`
	Label   string  `json:"label"`
	Volume  Volume  `json:"volume"`
	// GlanceID is the ID of the stack's own image on OpenStack, once it is known.
	GlanceID string `json:"glanceID,omitempty" since:"2"`
	// Borrowed is true if the stack uses the volume but does not own it.
	Borrowed bool `json:"borrowed,omitempty"`
	// Format is qcow2 or raw, and Size is the size that a guest sees.
	Format string `json:"format,omitempty"`
	Size   int64  `json:"size,omitempty"`
	// Upload identifies the attempt that is writing the volume. Only that attempt may set Complete.
	Upload   string `json:"upload,omitempty"`
	Complete bool   `json:"complete,omitempty"`
	// Adopted is true if another tool created the volume.
	// It can be any volume that does not belong to a single machine, and it is kept until the stack is removed.
	// Data is true if it is a data disk, and not a copy of an image.
	Adopted bool `json:"adopted,omitempty"`
	Data    bool `json:"data,omitempty"`
}

// CopyKey returns the key of the copy with that number, given the fingerprint of its source. The first copy has number 0.
func CopyKey(source string, number int) string {
	if number == 0 {
		return source
	}
	return source + "/" + strconv.Itoa(number)
}

// LayerKey returns the key of a layer, given the fingerprint of the image that was baked on.
func LayerKey(source string, layer Volume) string {
	return source + "/" + PoolOn(layer.Host(), layer.Name)
}

// IsLayer reports whether the base was baked, and not uploaded.
func (b Base) IsLayer() bool { return b.Steps != "" }

// Copy splits the key into the arguments of CopyKey.
func (b Base) Copy() (source string, number int) {
	source, suffix, _ := strings.Cut(b.Key, "/")
	number, err := strconv.Atoi(suffix)
	if err != nil && !b.IsLayer() {
		return b.Key, 0
	}
	return source, number
}

// Source returns the fingerprint of the image as the stack file gives it.
func (b Base) Source() string {
	source, _ := b.Copy()
	return source
}

// Machine records a machine's identity, its objects and the settings that it was created with.
// A replacement is a new Machine, with a new UUID.
type Machine struct {
	spec.ID
	Index    int    `json:"index"`
	Hostname string `json:"hostname"`
	// FirstHostname is the hostname that the machine was created with. It is set only if `moved` has renamed the machine.
	FirstHostname string `json:"firstHostname,omitempty" since:"2"`
	UUID          string `json:"uuid"`
	Domain        string `json:"domain"`
	// Guest is the program that configured it.
	Guest stack.Guest `json:"guest"`
	// User is the account that Drover logs in to. It is empty if Drover did not configure the guest.
	User string `json:"user,omitempty"`
	// NICs starts with the primary interface.
	NICs []NIC `json:"nics"`
	// PeerDHCP is true if another machine of the stack, and not the hypervisor, is the DHCP server for its primary address.
	PeerDHCP bool `json:"peerDHCP,omitempty"`

	// Pool holds the machine's volumes, which the next four fields name.
	Pool    string `json:"pool"`
	Root    string `json:"root"`
	Seed    string `json:"seed,omitempty"`
	Console string `json:"console"`
	// Disks maps an extra disk's name to its volume.
	Disks map[string]string `json:"disks,omitempty"`
	// MadeDisks names the extra disks that have been seen to exist. If one of them is missing later, its data is lost.
	MadeDisks []string `json:"madeDisks,omitempty" since:"2"`

	// Image and CDROM are keys of bases.
	Image string `json:"image,omitempty"`
	CDROM string `json:"cdrom,omitempty"`
	// Inputs has a fingerprint of each setting that the machine was created with, by stack-file key. See also Progress.Applied.
	Inputs map[string]string `json:"inputs,omitempty"`
	// BareSeed is true if the seed has only what Drover needs to log in. Provisioning then sends the files, secrets and commands over SSH.
	BareSeed bool `json:"bareSeed,omitempty" since:"2"`
	// BootHostKey is true if the seed has a temporary host key, because every process in the guest can read the seed.
	BootHostKey bool `json:"bootHostKey,omitempty" since:"2"`
	// Model is set for a machine that was created in a stack on several hosts.
	Model *Model `json:"model,omitempty" since:"2"`
	// Adopted is nil for a machine that Drover created.
	Adopted *Adoption `json:"adopted,omitempty"`
	// Server is set on OpenStack. A machine there has no Seed or Console, and has a Root only if it boots from its own volume.
	Server *Server `json:"server,omitempty"`

	// After lists the groups that start before this machine and stop after it.
	After []string `json:"after,omitempty"`
	// Placement tells `drain` how to choose the machine's next host. Destination is set while the machine moves.
	Placement   spec.Placement `json:"placement,omitempty" since:"2"`
	Destination *Destination   `json:"destination,omitempty" since:"2"`
	// Replaces is the old machine that this one replaces. It stays set until the whole roll has finished.
	// While the old machine still exists on the hypervisor, this one is only planned.
	Replaces *Machine `json:"former,omitempty"`
}

// ScreenInput is a key of Machine.Inputs in format 1 only. It no longer makes a machine stale, because a restart applies `vnc`.
const ScreenInput = "vnc"

// NIC is a network interface. Its Address is unset if the network has no subnet, or if the address is discovered after boot.
type NIC struct {
	// Network is a Network's Key.
	Network string     `json:"network,omitempty"`
	MAC     string     `json:"mac"`
	Address netip.Addr `json:"address,omitzero"`
	Model   string     `json:"model,omitempty"`
	// Added is true if the interface was added after first boot, so first boot did not configure it.
	Added bool `json:"added,omitempty"`
}

// Volumes lists the machine's own volumes, the root disk first.
func (m *Machine) Volumes() []Volume {
	names := []string{m.Root, m.Console, m.Seed}
	for _, name := range m.Disks {
		names = append(names, name)
	}
	slices.Sort(names[1:])
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	volumes := make([]Volume, len(names))
	for i, name := range names {
		volumes[i] = Volume{Pool: m.Pool, Name: name}
	}
	if m.Adopted != nil {
		volumes = append(volumes, m.Adopted.Volumes...)
	}
	return volumes
}

// WithoutDisks returns a copy of the machine that does not list those extra disks. Removing the copy keeps them.
func (m *Machine) WithoutDisks(disks []string) *Machine {
	rest := *m
	rest.Disks = maps.Clone(m.Disks)
	for _, name := range disks {
		delete(rest.Disks, name)
	}
	return &rest
}

// HasAddedNICs reports whether Drover must log in to configure an interface that was added after first boot.
func (m *Machine) HasAddedNICs() bool {
	return m.User != "" && slices.ContainsFunc(m.NICs, func(nic NIC) bool { return nic.Added })
}

// KeepNICs reorders the machine's interfaces: the i-th becomes the one that had the index from[i]. An index of -1 leaves room for a new one.
func (m *Machine) KeepNICs(from []int) {
	nics, ports := make([]NIC, len(from)), make([]string, len(from))
	for i, old := range from {
		if old >= 0 {
			nics[i] = m.NICs[old]
		}
		if old >= 0 && m.Server != nil {
			ports[i] = m.Server.IDs.Port(old)
		}
	}
	if m.NICs = nics; m.Server != nil && len(m.Server.IDs.Ports) > 0 {
		m.Server = new(*m.Server)
		m.Server.IDs.Ports = ports
	}
}

// OwnVolumes lists every volume that is removed with the stack.
func (r *Record) OwnVolumes() (volumes []Volume) {
	for _, m := range r.WithGateways() {
		volumes = append(volumes, m.Volumes()...)
	}
	for _, base := range r.Bases {
		if !base.Borrowed {
			volumes = append(volumes, base.Volume)
		}
	}
	return volumes
}

// Pools lists the pools in which the stack has volumes, sorted.
func (r *Record) Pools() []string {
	var names []string
	for _, m := range r.WithGateways() {
		names = append(names, m.Pool)
		for _, v := range m.Volumes() {
			names = append(names, v.Pool)
		}
	}
	for _, b := range r.Bases {
		names = append(names, b.Volume.Pool)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Network returns the network with that key, or nil.
func (r *Record) Network(key string) *Network {
	return find(r.Networks, func(n Network) bool { return n.Key == key })
}

// Base returns the base with that key, or nil.
func (r *Record) Base(key string) *Base {
	return find(r.Bases, func(b Base) bool { return b.Key == key })
}

// Machine returns the machine with that hostname, or nil.
func (r *Record) Machine(hostname string) *Machine {
	return find(r.Machines, func(m Machine) bool { return m.Hostname == hostname })
}

func find[T any](list []T, match func(T) bool) *T {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return &list[i]
	}
	return nil
}
