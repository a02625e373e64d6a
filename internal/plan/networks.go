package plan

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// autoRanges are searched in order for a free /24. They avoid what routers, Docker and Kubernetes take by default.
var autoRanges = []netip.Prefix{
	netip.MustParsePrefix("10.213.0.0/16"),
	netip.MustParsePrefix("172.29.0.0/16"),
	netip.MustParsePrefix("192.168.128.0/17"),
}

func (p *planner) networks() {
	for _, want := range p.Stack.Networks {
		p.plan.Record.Networks = append(p.plan.Record.Networks, p.network(want))
	}
	for _, old := range p.old.Networks {
		if next := p.plan.Record.Network(old.Key); next == nil || next.UUID != old.UUID {
			p.removeNetwork(old)
		}
	}
}

func (p *planner) network(want spec.Network) record.Network {
	next, old := record.Network{Network: want}, p.old.Network(want.Key)
	var changed string
	if old != nil {
		changed = difference(old.Network, want)
	}
	if changed != "" && p.networkInUse(want.Key) {
		p.refuse(fault.Permanent("%s: %s, but machines are on it, and a network in use is never made again", networkKey(want.Key), changed).
			Try("undo the change, or run `drover down` first"))
		return next
	}
	if want.Borrowed() {
		p.checkBorrowed(want)
		return next
	}

	next.Name = p.Stack.Name + "-network"
	if want.Key != "" {
		next.Name += "-" + want.Key
	}
	if old != nil && changed == "" {
		next.UUID, next.CIDR = old.UUID, old.CIDR
	} else {
		next.UUID = p.newUUID("network", want.Key)
	}
	seen, exists := p.Survey.Networks[next.Name]
	exists = exists && seen.UUID == next.UUID
	// Until something stands on it, a subnet that was chosen is chosen again: another may have taken it since.
	if !want.CIDR.IsValid() && want.Key == "" && (!next.CIDR.IsValid() || !exists && !p.networkInUse(want.Key)) {
		next.CIDR = p.freeSubnet()
	}
	if next.CIDR.IsValid() {
		next.Gateway = next.CIDR.Addr().Next()
	}
	switch {
	case !exists:
		p.checkOverlap(next)
		reason := "a bare wire"
		if next.CIDR.IsValid() {
			reason = fmt.Sprintf("%s, %s", next.Mode, next.CIDR)
		}
		p.change(Change{Action: Create, Kind: Network, Name: next.Name, Reasons: []string{reason}})
	case !seen.Active:
		p.change(Change{Action: Start, Kind: Network, Name: next.Name, ID: next.UUID})
	}
	return next
}

// difference describes a change that the network cannot take as it is, or returns "".
func difference(old, want spec.Network) string {
	switch {
	case old.Existing != want.Existing || old.Bridge != want.Bridge:
		return "it is now another network"
	case want.Borrowed():
		return ""
	case want.CIDR != old.CIDR && (want.CIDR.IsValid() || want.Key != ""):
		return fmt.Sprintf("cidr changed from %s to %s", old.CIDR, want.CIDR)
	case want.Mode != old.Mode:
		return fmt.Sprintf("mode changed from %s to %s", old.Mode, want.Mode)
	case want.Domain != old.Domain:
		return fmt.Sprintf("domain changed from %q to %q", old.Domain, want.Domain)
	case want.MTU != old.MTU:
		return fmt.Sprintf("mtu changed from %d to %d", old.MTU, want.MTU)
	}
	return ""
}

func networkKey(key string) string {
	if key == "" {
		return "network"
	}
	return "networks." + key
}

func (p *planner) networkInUse(key string) bool {
	return slices.ContainsFunc(p.old.Machines, func(m record.Machine) bool {
		return p.exists(&m) && slices.ContainsFunc(m.NICs, func(nic record.NIC) bool { return nic.Network == key })
	})
}

func (p *planner) removeNetwork(n record.Network) {
	if n.UUID != "" && p.Survey.Networks[n.Name].UUID == n.UUID {
		p.change(Change{Action: Remove, Kind: Network, Name: n.Name, ID: n.UUID})
	}
}

func (p *planner) checkBorrowed(n spec.Network) {
	if n.Existing == "" {
		return
	}
	switch seen, ok := p.Survey.Networks[n.Existing]; {
	case !ok:
		p.refuse(fault.Permanent("%s: the hypervisor has no network %q", networkKey(n.Key), n.Existing).
			Try("`virsh net-list --all` shows those that it has"))
	case !seen.Active:
		p.refuse(fault.Permanent("%s: network %q is not running, and Drover never changes a borrowed network", networkKey(n.Key), n.Existing).
			Try("start it with `virsh net-start %s`", n.Existing))
	}
}

// claim is a subnet that something else has.
type claim struct {
	subnet netip.Prefix
	owner  string
	// idle marks a network that is not running: worth avoiding, but no obstacle.
	idle bool
}

func (p *planner) claims() []claim {
	var all []claim
	ours := map[netip.Prefix]bool{}
	for _, n := range p.old.Networks {
		if n.UUID != "" && p.Survey.Networks[n.Name].UUID == n.UUID {
			ours[n.CIDR] = true
		}
	}
	add := func(subnet netip.Prefix, idle bool, format, name string) {
		if subnet.IsValid() && !ours[subnet] {
			all = append(all, claim{subnet, fmt.Sprintf(format, name), idle})
		}
	}
	for _, other := range p.Others {
		for _, n := range other.Networks {
			if !n.Borrowed() {
				add(n.CIDR, false, "stack %s", other.Stack)
			}
		}
	}
	for name, n := range p.Survey.Networks {
		for _, subnet := range n.Subnets {
			add(subnet, !n.Active, "network %s", name)
		}
	}
	for subnet, name := range p.Survey.Host.Subnets {
		add(subnet, false, "the hypervisor's interface %s", name)
	}
	return all
}

func (p *planner) checkOverlap(n record.Network) {
	claims := p.claims()
	for _, earlier := range p.plan.Record.Networks {
		claims = append(claims, claim{subnet: earlier.CIDR, owner: "this stack's " + networkKey(earlier.Key), idle: earlier.Borrowed()})
	}
	for _, c := range claims {
		if !c.idle && c.subnet.Overlaps(n.CIDR) {
			p.refuse(fault.Permanent("%s: %s overlaps %s of %s", networkKey(n.Key), n.CIDR, c.subnet, c.owner).
				Try("choose another cidr, or leave it out to get a free one"))
			return
		}
	}
}

func (p *planner) freeSubnet() netip.Prefix {
	taken := p.claims()
	for _, n := range p.Stack.Networks {
		taken = append(taken, claim{subnet: n.CIDR})
	}
	for _, within := range autoRanges {
		for first := within.Addr(); within.Contains(first); first = host(first, 256) {
			subnet := netip.PrefixFrom(first, 24)
			if !slices.ContainsFunc(taken, func(c claim) bool { return c.subnet.Overlaps(subnet) }) {
				return subnet
			}
		}
	}
	p.refuse(fault.Permanent("network: no /24 is free in %v", autoRanges).Try("set network.cidr"))
	return netip.Prefix{}
}
