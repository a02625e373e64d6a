package record

import (
	"cmp"
	"maps"
	"slices"
)

// Server holds the settings of a machine on OpenStack. It refers to borrowed resources by ID.
type Server struct {
	// SlotID is a UUID that stays the same when the machine is replaced. It marks all of the machine's objects except the server.
	SlotID string `json:"seat"`
	Flavor Flavor `json:"flavor"`
	// FlavorFor is what the stack file asked for. While it is unchanged, a change to the cloud's flavors does not resize the server.
	FlavorFor string `json:"flavorFor"`
	// Image is the ID of a borrowed image. An image that the stack uploaded is in Machine.Image instead.
	Image string `json:"image,omitempty"`
	// Keypair is the name of a keypair, and PublicKey is its public key.
	Keypair   string `json:"keypair,omitempty"`
	PublicKey string `json:"publicKey,omitempty"`
	Port      string `json:"port,omitempty"`
	// ServerGroup is a borrowed server group. OwnServerGroup is the name of the stack's own group, and contains the record's ID.
	ServerGroup    string `json:"group,omitempty"`
	OwnServerGroup string `json:"ownGroup,omitempty"`
	Policy         string `json:"policy,omitempty"`
	// SecurityGroups has the sorted IDs of the borrowed groups for the server's ports. If it is nil, a port keeps its current groups.
	SecurityGroups []string `json:"securityGroups"`
	// OwnSecurityGroup is true if the server's ports are also in the stack's own group.
	OwnSecurityGroup bool `json:"ownSecurityGroup,omitempty" since:"2"`
	// FloatingNetwork is the network from which Drover allocates the server's floating IP. FloatingIP is a borrowed floating IP.
	FloatingNetwork string `json:"floatingNetwork,omitempty"`
	FloatingIP      string `json:"floatingIP,omitempty"`
	// FloatingIPWasAttached is true if FloatingIP was on the borrowed port before the stack used the port. Drover then leaves it attached.
	FloatingIPWasAttached bool   `json:"floatingCame,omitempty"`
	BootVolume            string `json:"bootVolume,omitempty"`
	IDs                   IDs    `json:"ids,omitzero" since:"2"`
}

// IDs holds the IDs that OpenStack gave to a machine's own objects. An empty ID is not known yet.
//
// Names and metadata can be copied: for example, Cinder restores a backup with those of the original volume.
// So once an object's ID is known, Drover accepts no other object in its place.
type IDs struct {
	Server string `json:"server,omitempty"`
	// Volumes maps the names of the root volume and of the extra disks' volumes to their IDs.
	Volumes map[string]string `json:"volumes,omitempty"`
	// Ports is in the order of the machine's interfaces.
	Ports      []string `json:"ports,omitempty"`
	FloatingIP string   `json:"floatingIP,omitempty"`
	// Leftovers lists the volumes and floating IP of the replaced machine that this one does not keep.
	// They still exist if the replacement was interrupted.
	Leftovers []string `json:"leftovers,omitempty"`
}

// Port returns the ID of the port of an interface.
func (ids IDs) Port(nic int) string {
	if nic >= len(ids.Ports) {
		return ""
	}
	return ids.Ports[nic]
}

// SetVolume records a volume's ID.
func (ids *IDs) SetVolume(name, id string) {
	if ids.Volumes == nil {
		ids.Volumes = map[string]string{}
	}
	ids.Volumes[name] = id
}

// With merges the IDs that were seen into ids. It keeps the ID of a deleted object, so that a copy is never mistaken for that object.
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

// PortGroups returns the sorted IDs of the security groups that a port should have.
// has lists the port's current groups, and own is the ID of the stack's own group.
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
