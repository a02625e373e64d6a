package stack

import (
	"cmp"
	"net/netip"
)

func (l *loader) networks(s *Stack, root *node) {
	s.Network = l.network(root.at("network"), s.OpenStack != nil)
	s.Network.Domain = cmp.Or(s.Network.Domain, s.Name+".internal")
	type subnet struct {
		cidr netip.Prefix
		key  string
	}
	var owned []subnet
	if !s.Network.Borrowed() {
		owned = append(owned, subnet{s.Network.CIDR, "network"})
	}
	for i, n := range root.at("networks").entries() {
		if i == maxNetworks {
			l.halt(n, "makes the stack exceed the limit of %d extra networks", maxNetworks)
			return
		}
		if s.Networks == nil {
			s.Networks = map[string]Network{}
		}
		network := l.network(n, s.OpenStack != nil)
		s.Networks[n.name] = network
		if network.Borrowed() {
			continue
		}
		if !n.has("cidr") {
			const why = "needs a cidr: without one, the network is layer 2 only and has no addresses"
			l.refuseKeys(n, why, "domain", "reserved")
			if network.Mode != Isolated {
				l.refuseKeys(n, why, "mode")
			}
		}
		for _, other := range owned {
			if other.cidr.Overlaps(network.CIDR) {
				l.problem(n.at("cidr"), "%s overlaps %s of %s", network.CIDR, other.cidr, other.key)
			}
		}
		owned = append(owned, subnet{network.CIDR, n.key()})
	}
}

func (l *loader) network(n *node, onCloud bool) Network {
	network := decode[Network](l, n)
	if n.has("existing") || n.has("bridge") {
		if n.has("existing") {
			l.refuseKeys(n, "give either existing or bridge", "bridge")
		}
		l.refuseKeys(n, "does not apply to a borrowed network, which Drover never edits", "mode", "mtu")
		if !n.has("cidr") {
			l.refuseKeys(n, "needs the network's cidr", "gateway", "reserved")
		}
	} else {
		network.Mode = cmp.Or(network.Mode, NAT)
		if onCloud {
			l.refuseKeys(n, "cannot be chosen: on the stack's own network, the router has the first address", "gateway")
		} else {
			l.refuseKeys(n, "applies only with existing or bridge: on the stack's own network, the hypervisor has the first address and serves DNS",
				"gateway", "dns")
		}
		if n != nil && n.parent.parent == nil && !n.has("cidr") {
			l.refuseKeys(n, "needs the network's cidr", "reserved")
		}
	}
	cidr := network.CIDR
	if !cidr.IsValid() {
		return network
	}
	if cidr.Bits() < 8 || cidr.Bits() > 30 {
		l.problem(n.at("cidr"), "must be from a /8 to a /30")
	} else if !cidr.Addr().IsGlobalUnicast() {
		l.problem(n.at("cidr"), "%s cannot be used for host addresses: choose a private subnet, such as 10.17.0.0/24", cidr)
	}
	if network.Gateway.IsValid() && !cidr.Contains(network.Gateway) {
		l.problem(n.at("gateway"), "%s is outside the network %s", network.Gateway, cidr)
	}
	for i, item := range n.at("reserved").entries() {
		if r := network.Reserved[i]; !cidr.Contains(r.First) || !cidr.Contains(r.Last) {
			l.problem(item, "is outside the network %s", cidr)
		}
	}
	return network
}
