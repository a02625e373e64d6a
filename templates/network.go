package templates

import (
	"net/netip"
	"slices"
	"strconv"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/roles"
)

// link says how the guest sets up an interface. With neither DHCP nor an Address, it is only brought up.
type link struct {
	// Name labels the link in configuration files. The guest's own name for the interface may differ.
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

// links returns the interfaces to configure. It returns none for DHCP on a single interface, which every image does by default.
func (m Machine) links() ([]link, error) {
	if m.Capabilities.ConfiguresGuestNetwork {
		return nil, nil
	}
	var links []link
	for i, nic := range m.Self.NICs {
		network := m.Record.Network(nic.Network)
		l := link{Name: "eth" + strconv.Itoa(i), MAC: nic.MAC, Primary: i == 0, MTU: network.MTU}
		switch {
		case !m.static() && (l.Primary || network.Borrowed()):
			l.DHCP = true
		case nic.Address.IsValid() && network.CIDR.IsValid():
			// A further interface gets a static address, because a DHCP lease would add a second default route.
			l.Address = netip.PrefixFrom(nic.Address, network.CIDR.Bits())
			if l.Primary {
				l.Gateway, l.DNS, l.Domain = network.Gateway, m.resolvers(), network.Domain
			}
		case l.Primary:
			return nil, fault.Permanent("static addressing needs an address and the network's cidr").Try("set network.cidr")
		}
		links = append(links, l)
	}
	// On a borrowed network the guest must use its MAC as the DHCP client ID, because clones of an image may share any other ID.
	if len(links) == 1 && links[0].DHCP && !m.Record.Network("").Borrowed() {
		return nil, nil
	}
	return links, nil
}

// resolvers returns the name servers for a static primary interface. They are the ones that DHCP would have given it.
func (m Machine) resolvers() []netip.Addr {
	source := m.forRoles()
	for _, r := range roles.Of(m.Profile.Roles) {
		if traits := r.Traits(); traits.NameServer {
			return source.Upstream(traits.Forward)
		}
	}
	isDHCPServer := make([]bool, len(m.Stack.Profiles))
	for i, profile := range m.Stack.Profiles {
		isDHCPServer[i] = slices.Contains(roles.DHCPGroups(profile.Roles), m.Self.Group)
	}
	var groups []string
	for _, peer := range m.Stack.Machines {
		if isDHCPServer[peer.Profile] {
			groups = append(groups, peer.Group)
		}
	}
	if servers := source.Addresses(groups...); len(servers) > 0 {
		return servers
	}
	return source.Resolvers()
}
