package cloudplan

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/ipv4"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Network looks up the ID of the network that n borrows, or of its router's external network. A network that already exists, or
// has machines on it, keeps its recorded IDs.
func (p planner) Network(n *record.Network) {
	own, exists := p.cloud.OwnNetworks[n.UUID]
	switch old := p.Old.Network(n.Key); {
	case old != nil && (p.NetworkInUse(n.Key) || exists):
		n.BorrowedID, n.Uplink = old.BorrowedID, old.Uplink
	case n.Existing == stack.NetworkOfPorts:
	case strings.HasPrefix(n.Existing, spec.NetworkOfPort):
		n.BorrowedID = borrow(p, "port", strings.TrimPrefix(n.Existing, spec.NetworkOfPort), p.cloud.Ports).Network
	case n.Borrowed():
		n.BorrowedID = borrow(p, "network", n.Existing, p.cloud.Networks).ID
	case n.Key == "" && n.Mode == stack.NAT:
		n.Uplink = p.uplink(n)
	}
	if !n.Borrowed() {
		p.reserveForNeutron(n)
	}
	n.NeutronID, n.RouterID = own.Network, own.Router
}

// NeutronPool returns the addresses at the end of a subnet that are left to Neutron, for its DHCP ports.
func NeutronPool(subnet netip.Prefix) (first, last netip.Addr) {
	last = ipv4.Add(subnet.Addr(), ipv4.Size(subnet)-2)
	return ipv4.Add(subnet.Addr(), ipv4.Size(subnet)-1-stack.NeutronAddresses), last
}

func (p planner) reserveForNeutron(n *record.Network) {
	first, last := NeutronPool(n.CIDR)
	n.Reserved = append(slices.Clone(n.Reserved), spec.Range{First: first, Last: last})
	for _, m := range p.Stack.Machines {
		for _, nic := range m.NICs {
			if address := n.FixedAddress(nic); nic.Network == n.Key && address.Compare(first) >= 0 && n.CIDR.Contains(address) {
				p.Refuse(fault.Permanent("%s: %s is among the last %d addresses of %s, which are reserved for Neutron", m.Hostname, address, stack.NeutronAddresses, n.CIDR).
					Try("choose a lower address"))
			}
		}
	}
}

// uplink chooses the external network of the stack's router. In order of preference, it is the network that the stack file
// names, the network of a floating IP, or the cloud's only external network.
func (p planner) uplink(n *record.Network) string {
	name := n.External
	for _, profile := range p.Stack.Profiles {
		name = cmp.Or(name, profile.Server.FloatingNetwork)
		if address := profile.Server.FloatingAddress; address.IsValid() {
			name = cmp.Or(name, borrow(p, "floating ip", address.String(), p.cloud.FloatingIPs).Network)
		}
	}
	return p.externalNetwork(cmp.Or(name, spec.OnlyExternalNetwork))
}

func (p planner) onlyExternalNetwork() string {
	all := p.externalNetworks()
	if len(all) == 1 {
		return all[0].ID
	}
	var names []string
	for _, network := range all {
		names = append(names, network.Name)
	}
	p.Refuse(fault.Permanent("network: its router needs an external network, and the cloud has %s", cmp.Or(strings.Join(names, " and "), "none")).
		Try("set network.external; or network.mode to isolated; or borrow a network with network.existing"))
	return ""
}

func (p planner) externalNetworks() []Network {
	return slices.DeleteFunc(slices.Clone(p.cloud.Networks), func(n Network) bool { return !n.External })
}

func (p planner) externalNetwork(name string) string {
	if name == spec.OnlyExternalNetwork {
		return p.onlyExternalNetwork()
	}
	if address, ok := strings.CutPrefix(name, spec.NetworkOfAddress); ok {
		return borrow(p, "floating ip", address, p.cloud.FloatingIPs).Network
	}
	network := borrow(p, "network", name, p.cloud.Networks)
	if network.ID != "" && !network.External {
		p.Refuse(fault.Permanent("network %s is not an external one", name).Try("`openstack network list --external` lists the external networks"))
	}
	return network.ID
}
