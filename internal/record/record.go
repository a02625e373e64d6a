// Package record is what Drover stores on the hypervisor: what a stack owns, who holds it, and how
// far each machine got. It is the only state that Drover needs.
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
	// ID tells this stack from an earlier or later one of the same name.
	ID string `json:"id"`
	// Owner is whose stack it is. Anyone else must confirm a change. Format 1 has neither this nor Created.
	Owner   string    `json:"owner,omitempty" since:"2"`
	Created time.Time `json:"created,omitzero" since:"2"`
	// KeyCheck is a fingerprint that only the stack's own Secret gives.
	KeyCheck string `json:"keyCheck,omitempty" since:"2"`
	// Jump is how its guests are reached, for commands that have no stack file.
	Jump string `json:"jump,omitempty"`
	// Groups lists every group in the order of the file, empty ones too.
	Groups []string `json:"groups"`
	// Networks starts with the primary one.
	Networks []Network `json:"networks"`
	Bases    []Base    `json:"bases"`
	Machines []Machine `json:"machines"`
	// SecurityGroup is nil until some machine on OpenStack needs it, and then stays until the stack goes.
	SecurityGroup *SecurityGroup `json:"securityGroup,omitempty" since:"2"`
	// Folders maps each pool that holds the stack's volumes to its path on the hypervisor.
	Folders map[string]string `json:"folders,omitempty" since:"2"`
	// TTL is the stack file's ttl, and Expires is when it runs out. Format 1 has only Expires.
	TTL       time.Duration `json:"ttl,omitempty" since:"2"`
	Expires   time.Time     `json:"expires,omitzero"`
	Snapshots []Snapshot    `json:"snapshots,omitempty"`
	// Restoring names the snapshot of a restore that has begun and not finished. Only some machines may be back at it.
	Restoring string `json:"restoring,omitempty" since:"2"`

	// Unreadable is set in a list of records, for one that is damaged or too new. Only Stack is then known.
	Unreadable error `json:"-"`
}

// Network is a network with its subnet chosen. On an owned one, Gateway is the host's address.
type Network struct {
	spec.Network
	// Name and UUID are set for an owned network.
	Name string `json:"name,omitempty"`
	UUID string `json:"uuid,omitempty"`
	// Adopted says that another tool defined it, with more than Drover knows of.
	Adopted bool `json:"adopted,omitempty"`
	// On OpenStack, BorrowedID is a borrowed network's ID, and Uplink that of the external network of an owned one's router.
	BorrowedID string `json:"borrowedID,omitempty"`
	Uplink     string `json:"uplink,omitempty"`
	// NeutronID and RouterID are the IDs of an owned network and its router, once they are known.
	NeutronID string `json:"neutronID,omitempty" since:"2"`
	RouterID  string `json:"routerID,omitempty" since:"2"`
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

// Base is an image or an ISO in a pool.
type Base struct {
	// Key fingerprints the image as the user wrote it. When the source gets new content, each later copy adds a number: see CopyKey.
	Key string `json:"key"`
	// Edition identifies the content, as image.Identify does. It is empty until the upload is complete, and in format 1.
	Edition string `json:"edition,omitempty" since:"2"`
	Label   string `json:"label"`
	Volume  Volume `json:"volume"`
	// GlanceID is the ID of the stack's own image on OpenStack, once it is known.
	GlanceID string `json:"glanceID,omitempty" since:"2"`
	// Borrowed says that the volume is someone else's.
	Borrowed bool `json:"borrowed,omitempty"`
	// Format is qcow2 or raw, and Size is the size that a guest sees.
	Format string `json:"format,omitempty"`
	Size   int64  `json:"size,omitempty"`
	// Upload names the attempt that is writing the volume. Only that attempt may mark it Complete.
	Upload   string `json:"upload,omitempty"`
	Complete bool   `json:"complete,omitempty"`
	// Adopted says that another tool made it. It may be any volume that is not one machine's alone, and it stays
	// until the stack goes. Data says that it is a disk, and no copy of an image.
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

// Copy splits the key into the arguments of CopyKey.
func (b Base) Copy() (source string, number int) {
	source, suffix, _ := strings.Cut(b.Key, "/")
	number, err := strconv.Atoi(suffix)
	if err != nil {
		return b.Key, 0
	}
	return source, number
}

// Source returns the fingerprint of the image as the user wrote it.
func (b Base) Source() string {
	source, _ := b.Copy()
	return source
}

// Machine is one incarnation of a machine: its identity, its objects and what it was made from.
type Machine struct {
	spec.ID
	Index    int    `json:"index"`
	Hostname string `json:"hostname"`
	UUID     string `json:"uuid"`
	Domain   string `json:"domain"`
	// Guest is the program that configured it.
	Guest stack.Guest `json:"guest"`
	// User is Drover's login, and empty where nothing is injected.
	User string `json:"user,omitempty"`
	// NICs starts with the primary interface.
	NICs []NIC `json:"nics"`
	// PeerDHCP says that a machine of the stack, not the hypervisor, hands out its primary address.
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
	// Inputs fingerprint, by stack-file key, what only a new machine can take.
	Inputs map[string]string `json:"inputs,omitempty"`
	// Adopted is nil for a machine that Drover made.
	Adopted *Adoption `json:"adopted,omitempty"`
	// Server is set on OpenStack, where a machine has no Seed or Console, and a Root only if it boots from a volume of its own.
	Server *Server `json:"server,omitempty"`

	// After lists the groups that start before it, and so stop after it.
	After []string `json:"after,omitempty"`
	// Replaces is the incarnation that this one replaces, until the whole roll is over. As long as
	// that one is on the hypervisor, this one is only intended.
	Replaces *Machine `json:"former,omitempty"`
}

// ScreenInput is a key of Machine.Inputs in format 1 only. It no longer makes a machine stale, because a restart applies `vnc`.
const ScreenInput = "vnc"

// NIC is an interface. Its Address is unset on a bare wire, and where it is found after boot.
type NIC struct {
	// Network is a Network's Key.
	Network string     `json:"network,omitempty"`
	MAC     string     `json:"mac"`
	Address netip.Addr `json:"address,omitzero"`
	Model   string     `json:"model,omitempty"`
	// Added says that it came after first boot, which so did not configure it.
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

// OwnVolumes lists every volume that goes with the stack.
func (r *Record) OwnVolumes() (volumes []Volume) {
	for _, m := range r.Machines {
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
	for _, m := range r.Machines {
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
