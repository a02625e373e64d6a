package plan

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/ipv4"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// autoRanges are searched in order for a free /24. They avoid what routers, Docker and Kubernetes take by default.
var autoRanges = []netip.Prefix{
	netip.MustParsePrefix("10.213.0.0/16"),
	netip.MustParsePrefix("172.29.0.0/16"),
	netip.MustParsePrefix("192.168.128.0/17"),
}

// usedSubnet is a subnet that is already in use. When Drover chooses a new subnet, it avoids all of these.
type usedSubnet struct {
	provider.UsedSubnet
	// mayOverlap is true if the stack file may still ask for the subnet, for example because the other network is not running.
	mayOverlap bool
}

func usedBy(owner string, subnet netip.Prefix, mayOverlap bool) usedSubnet {
	return usedSubnet{provider.UsedSubnet{Subnet: subnet, Owner: owner}, mayOverlap}
}

// conflict returns a used subnet that prevents a network from starting on subnet.
func conflict(used []usedSubnet, subnet netip.Prefix) (usedSubnet, bool) {
	for _, u := range used {
		if !u.mayOverlap && u.Subnet.Overlaps(subnet) {
			return u, true
		}
	}
	return usedSubnet{}, false
}

// usedSubnets lists the subnets of other stacks, of other networks, and of the host.
func (p *planner) usedSubnets() (used []usedSubnet) {
	for _, other := range p.Others {
		for _, n := range other.Networks {
			if !n.Borrowed() {
				used = append(used, usedBy("stack "+other.Stack, n.CIDR, p.caps.SeparateNetworks))
			}
		}
	}
	for name, n := range p.Survey.Networks {
		if slices.ContainsFunc(p.old.Networks, func(old record.Network) bool { return old.UUID != "" && old.UUID == n.UUID }) {
			continue
		}
		for _, subnet := range n.Subnets {
			used = append(used, usedBy("network "+name, subnet, p.caps.SeparateNetworks || !n.Active))
		}
	}
	for _, u := range p.draft.HostSubnets {
		used = append(used, usedSubnet{UsedSubnet: u})
	}
	return used
}

func (p *planner) checkOverlap(n record.Network) {
	used := p.usedSubnets()
	for _, earlier := range p.plan.Record.Networks {
		used = append(used, usedBy("this stack's "+record.NetworkPath(earlier.Key), earlier.CIDR, earlier.Borrowed()))
	}
	if u, found := conflict(used, n.CIDR); found {
		p.refuse(fault.Permanent("%s: %s overlaps %s of %s", record.NetworkPath(n.Key), n.CIDR, u.Subnet, u.Owner).
			Try("%s", cmp.Or(u.Remedy, "choose another cidr, or leave it out to get a free one")))
	}
}

func (p *planner) freeSubnet() netip.Prefix {
	taken := p.usedSubnets()
	for _, n := range p.Stack.Networks {
		taken = append(taken, usedBy("this stack", n.CIDR, false))
	}
	for _, within := range autoRanges {
		for first := within.Addr(); within.Contains(first); first = ipv4.Add(first, 256) {
			subnet := netip.PrefixFrom(first, 24)
			if !slices.ContainsFunc(taken, func(u usedSubnet) bool { return u.Subnet.Overlaps(subnet) }) {
				return subnet
			}
		}
	}
	p.refuse(fault.Permanent("network: no /24 is free in %v", autoRanges).Try("set network.cidr"))
	return netip.Prefix{}
}
