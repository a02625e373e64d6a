package record

import (
	"cmp"
	"maps"
	"slices"
)

// Server is what a machine on OpenStack is made from. What it borrows is named by ID.
type Server struct {
	// SlotID is a UUID that every incarnation of the machine has. It marks all but the server itself.
	SlotID string `json:"seat"`
	Flavor Flavor `json:"flavor"`
	// FlavorFor is what the stack file asked for. While that stays, a change among the cloud's flavors resizes nothing.
	FlavorFor string `json:"flavorFor"`
	// Image is a borrowed one. The stack's own is the machine's base.
	Image string `json:"image,omitempty"`
	// Keypair is a name, and PublicKey its key.
	Keypair   string `json:"keypair,omitempty"`
	PublicKey string `json:"publicKey,omitempty"`
	Port      string `json:"port,omitempty"`
	// ServerGroup is a borrowed server group. OwnGroup is the name of the stack's own, which holds the record's ID.
	ServerGroup    string `json:"group,omitempty"`
	OwnServerGroup string `json:"ownGroup,omitempty"`
	Policy         string `json:"policy,omitempty"`
	// SecurityGroups are the sorted IDs of the borrowed groups of its ports. With nil, a port keeps those that it has.
	SecurityGroups []string `json:"securityGroups"`
	// OwnSecurityGroup says that its ports are also in the stack's own group.
	OwnSecurityGroup bool `json:"ownSecurityGroup,omitempty" since:"2"`
	// FloatingNetwork is where its own floating IP is from, and FloatingIP is a borrowed one.
	FloatingNetwork string `json:"floatingNetwork,omitempty"`
	FloatingIP      string `json:"floatingIP,omitempty"`
	// FloatingIPWasAttached says that FloatingIP was on the borrowed port before the stack was, and so stays there.
	FloatingIPWasAttached bool   `json:"floatingCame,omitempty"`
	BootVolume            string `json:"bootVolume,omitempty"`
	IDs                   IDs    `json:"ids,omitzero" since:"2"`
}

// IDs are those that OpenStack gave to a machine's own objects. An empty one is not known yet.
//
// Marks can be copied: Cinder restores a backup with the name and metadata of its volume. So once an ID is known, no other object counts.
type IDs struct {
	Server string `json:"server,omitempty"`
	// Volumes maps the name of the root volume, and of each extra disk's, to its ID.
	Volumes map[string]string `json:"volumes,omitempty"`
	// Ports is in the order of the machine's interfaces.
	Ports      []string `json:"ports,omitempty"`
	FloatingIP string   `json:"floatingIP,omitempty"`
	// Leftovers are the volumes and the floating IP of the incarnation before that this one does not keep. An interrupted replacement leaves them.
	Leftovers []string `json:"leftovers,omitempty"`
}

// Port returns the ID of the port of an interface.
func (ids IDs) Port(nic int) string {
	if nic >= len(ids.Ports) {
		return ""
	}
	return ids.Ports[nic]
}

// SetVolume notes a volume's ID.
func (ids *IDs) SetVolume(name, id string) {
	if ids.Volumes == nil {
		ids.Volumes = map[string]string{}
	}
	ids.Volumes[name] = id
}

// With returns the IDs together with those that were seen. It keeps the ID of an object that is gone, so that no copy takes its place.
func (ids IDs) With(seen IDs) IDs {
	all := IDs{Server: cmp.Or(seen.Server, ids.Server), FloatingIP: cmp.Or(seen.FloatingIP, ids.FloatingIP), Volumes: maps.Clone(ids.Volumes)}
	for name, id := range seen.Volumes {
		all.SetVolume(name, id)
	}
	for nic := range max(len(ids.Ports), len(seen.Ports)) {
		all.Ports = append(all.Ports, cmp.Or(seen.Port(nic), ids.Port(nic)))
	}
	all.Leftovers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(ids.Leftovers, seen.Leftovers))))
	all.Leftovers = slices.DeleteFunc(all.Leftovers, func(id string) bool { return slices.Contains(slices.Collect(maps.Values(all.Volumes)), id) })
	return all
}

// HasFloatingIP reports whether the machine has a floating IP. It may be called on nil.
func (s *Server) HasFloatingIP() bool { return s != nil && s.FloatingNetwork+s.FloatingIP != "" }

// OwnsFloatingIP reports whether Drover allocates a floating IP for the machine, and releases it with the machine.
func (m *Machine) OwnsFloatingIP() bool { return m.Server != nil && m.Server.FloatingNetwork != "" }

// WithoutFloatingIP returns a copy of the machine that does not own a floating IP. Removing the copy keeps the address.
func (m *Machine) WithoutFloatingIP() *Machine {
	rest, server := *m, *m.Server
	rest.Server, server.FloatingNetwork = &server, ""
	return &rest
}

// InheritsFloatingIP reports whether the machine takes over the floating IP of the machine that it replaces.
func (m *Machine) InheritsFloatingIP() bool {
	if !m.Replaces.OwnsFloatingIP() {
		return false
	}
	s, before := m.Server, m.Replaces.Server
	return s.FloatingNetwork == before.FloatingNetwork || s.FloatingIP != "" && s.FloatingIP == before.IDs.FloatingIP
}

// BorrowsRootDisk reports whether the machine boots from someone else's volume, which stays when the machine is removed.
func (m *Machine) BorrowsRootDisk() bool { return m.Server != nil && m.Server.BootVolume != "" }

// BorrowedKeys lists the public keys that the machine gets from the provider, such as a cloud's keypair.
func (m *Machine) BorrowedKeys() []string {
	if m.Server == nil || m.Server.PublicKey == "" {
		return nil
	}
	return []string{m.Server.PublicKey}
}

// PortGroups returns the sorted IDs of the security groups that a port should have, given those that it has and the ID of the stack's own.
func (s *Server) PortGroups(has []string, own string) []string {
	want := append([]string{}, has...)
	if s.SecurityGroups != nil {
		want = append([]string{}, s.SecurityGroups...)
	}
	if s.OwnSecurityGroup {
		want = append(want, own)
	}
	slices.Sort(want)
	return slices.Compact(want)
}

// Flavor is a size of server.
type Flavor struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	CPUs   int    `json:"cpus"`
	Memory int64  `json:"memory"`
	// Disk is 0 for a flavor that is meant to boot from a volume.
	Disk int64 `json:"disk,omitempty"`
}
