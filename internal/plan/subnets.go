package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/ipv4"
	"github.com/drover-vm/drover/internal/record"
)

// autoRanges are searched in order for a free /24. They avoid what routers, Docker and Kubernetes take by default.
var autoRanges = []netip.Prefix{
	netip.MustParsePrefix("10.213.0.0/16"),
	netip.MustParsePrefix("172.29.0.0/16"),
	netip.MustParsePrefix("192.168.128.0/17"),
}

// claim is a subnet that something else has.
type claim struct {
	subnet netip.Prefix
	owner  string
	// idle marks a network that is not running: worth avoiding, but no obstacle.
	idle bool
	// remedy says how else the subnet can be freed, if it can.
	remedy string
}

// obstacle returns a claim that keeps a network from starting on subnet.
func obstacle(claims []claim, subnet netip.Prefix) (claim, bool) {
	for _, c := range claims {
		if !c.idle && c.subnet.Overlaps(subnet) {
			return c, true
		}
	}
	return claim{}, false
}

// claims lists the subnets of all but this stack's own networks.
func (p *planner) claims() []claim {
	var all []claim
	for _, other := range p.Others {
		for _, n := range other.Networks {
			if !n.Borrowed() {
				all = append(all, claim{subnet: n.CIDR, owner: "stack " + other.Stack})
			}
		}
	}
	// A running network's bridge is among the host's interfaces too.
	bridged := map[netip.Prefix]bool{}
	for name, n := range p.Survey.Networks {
		ours := slices.ContainsFunc(p.old.Networks, func(old record.Network) bool { return old.UUID != "" && old.UUID == n.UUID })
		for _, subnet := range n.Subnets {
			bridged[subnet] = bridged[subnet] || n.Active
			if !ours {
				all = append(all, claim{subnet: subnet, owner: "network " + name, idle: !n.Active})
			}
		}
	}
	for subnet, name := range p.Survey.Host.Subnets {
		if bridged[subnet] {
			continue
		}
		c := claim{subnet: subnet, owner: "the hypervisor's interface " + name}
		if strings.HasPrefix(name, "virbr") {
			c.remedy = fmt.Sprintf("no running network has that bridge: if a killed libvirtd left it, remove it with `sudo ip link delete %s`", name)
		}
		all = append(all, c)
	}
	for i := range all {
		all[i].idle = all[i].idle || p.Survey.Cloud != nil // Neutron keeps networks apart
	}
	return all
}

func (p *planner) checkOverlap(n record.Network) {
	claims := p.claims()
	for _, earlier := range p.plan.Record.Networks {
		claims = append(claims, claim{subnet: earlier.CIDR, owner: "this stack's " + networkKey(earlier.Key), idle: earlier.Borrowed()})
	}
	if c, found := obstacle(claims, n.CIDR); found {
		p.refuse(fault.Permanent("%s: %s overlaps %s of %s", networkKey(n.Key), n.CIDR, c.subnet, c.owner).
			Try("%s", cmp.Or(c.remedy, "choose another cidr, or leave it out to get a free one")))
	}
}

func (p *planner) freeSubnet() netip.Prefix {
	taken := p.claims()
	for _, n := range p.Stack.Networks {
		taken = append(taken, claim{subnet: n.CIDR})
	}
	for _, within := range autoRanges {
		for first := within.Addr(); within.Contains(first); first = ipv4.Add(first, 256) {
			subnet := netip.PrefixFrom(first, 24)
			if !slices.ContainsFunc(taken, func(c claim) bool { return c.subnet.Overlaps(subnet) }) {
				return subnet
			}
		}
	}
	p.refuse(fault.Permanent("network: no /24 is free in %v", autoRanges).Try("set network.cidr"))
	return netip.Prefix{}
}
