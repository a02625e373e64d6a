package templates

import (
	"net/netip"
	"slices"
	"strconv"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
)

// link is how the guest sets up an interface. With neither DHCP nor an Address, it is only brought up.
type link struct {
	Name, MAC string
	Primary   bool
	MTU       int
	DHCP      bool
	Address   netip.Prefix
	// Only a static primary interface has these.
	Gateway netip.Addr
	DNS     []netip.Addr
	Domain  string
}

func (m Machine) static() bool { return m.Profile.FirstBoot.Addressing == stack.Static }

// links returns nothing where every image does the right thing unasked: DHCP on a single interface.
func (m Machine) links() ([]link, error) {
	if m.Self.Server != nil {
		return nil, nil // Nova describes the ports to the guest
	}
	var links []link
	for i, nic := range m.Self.NICs {
		network := m.Record.Network(nic.Network)
		l := link{Name: "eth" + strconv.Itoa(i), MAC: nic.MAC, Primary: i == 0, MTU: network.MTU}
		switch {
		case !m.static() && (l.Primary || network.Borrowed()):
			l.DHCP = true
		case nic.Address.IsValid() && network.CIDR.IsValid():
			// A lease on a further network would bring a second default route.
			l.Address = netip.PrefixFrom(nic.Address, network.CIDR.Bits())
			if l.Primary {
				l.Gateway, l.DNS, l.Domain = network.Gateway, m.resolvers(network), network.Domain
			}
		case l.Primary:
			return nil, fault.Permanent("static addressing needs an address and the network's cidr").Try("set network.cidr")
		}
		links = append(links, l)
	}
	// On a borrowed network the lease must be asked for by MAC: clones of an image may share any other ID.
	if len(links) == 1 && links[0].DHCP && !m.Record.Network("").Borrowed() {
		return nil, nil
	}
	return links, nil
}

// resolvers returns the name servers that DHCP would have named.
func (m Machine) resolvers(network *record.Network) []netip.Addr {
	if m.Profile.Roles.Dnsmasq != nil {
		return m.upstream(network)
	}
	var groups []string
	for _, peer := range m.Stack.Machines {
		if role := m.Stack.ProfileOf(peer).Roles.Dnsmasq; role != nil && slices.Contains(role.DHCP, m.Self.Group) {
			groups = append(groups, peer.Group)
		}
	}
	var servers []netip.Addr
	for _, group := range distinct(groups) {
		servers = append(servers, m.resolve(group)...)
	}
	if len(servers) > 0 {
		return servers
	}
	return networkResolvers(network)
}

// upstream returns the servers that a dnsmasq machine asks, for itself and for its clients.
func (m Machine) upstream(network *record.Network) []netip.Addr {
	servers := m.Profile.Roles.Dnsmasq.Forward
	if len(servers) == 0 {
		servers = networkResolvers(network)
	}
	return slices.DeleteFunc(slices.Clone(servers), func(server netip.Addr) bool { return server == m.Self.NICs[0].Address })
}

func networkResolvers(network *record.Network) []netip.Addr {
	if len(network.DNS) == 0 && !network.Borrowed() && network.Gateway.IsValid() {
		return []netip.Addr{network.Gateway}
	}
	return network.DNS
}
