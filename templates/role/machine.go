package role

import (
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
)

// Machine is what a role is rendered from.
type Machine struct {
	Record *record.Record
	Self   *record.Machine
	// Texts are the opened secrets. `render` masks them.
	Texts seal.Texts
	// Ignition is true on an Ignition guest. It has no package manager, so services run in containers.
	Ignition bool
	// Units are the services of the roles that the machine was created with.
	Units []Unit
}

// Members returns the machines of some groups, each once.
func (m Machine) Members(groups ...string) []*record.Machine {
	members := make(map[string][]*record.Machine, len(groups))
	for _, group := range groups {
		members[group] = nil
	}
	for i := range m.Record.Machines {
		peer := &m.Record.Machines[i]
		if earlier, wanted := members[peer.Group]; wanted {
			members[peer.Group] = append(earlier, peer)
		}
	}
	var found []*record.Machine
	for _, group := range groups {
		found = append(found, members[group]...)
		delete(members, group)
	}
	return found
}

// Addresses returns the primary addresses of the machines of some groups. It leaves out those that are not known yet.
func (m Machine) Addresses(groups ...string) []netip.Addr {
	var addresses []netip.Addr
	for _, peer := range m.Members(groups...) {
		if address := peer.NICs[0].Address; address.IsValid() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Resolvers returns the name servers of the primary network.
func (m Machine) Resolvers() []netip.Addr {
	network := m.Record.Network("")
	if len(network.DNS) == 0 && !network.Borrowed() && network.Gateway.IsValid() {
		return []netip.Addr{network.Gateway}
	}
	return network.DNS
}

// Upstream returns the servers that a name server forwards to: those given, or else the network's. It leaves out the machine itself.
func (m Machine) Upstream(servers []netip.Addr) []netip.Addr {
	if len(servers) == 0 {
		servers = m.Resolvers()
	}
	return slices.DeleteFunc(slices.Clone(servers), func(server netip.Addr) bool { return server == m.Self.NICs[0].Address })
}
