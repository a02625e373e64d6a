package plan

// This file plans what the tunnel needs of the hosts and of the networks that span them.

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/ipv4"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/gateway"
)

// firstTunnelPort is below the ports that Linux gives to outgoing connections.
const firstTunnelPort = 21820

// tunnel returns the settings of the gateways on those hosts.
func (p *planner) tunnel(hosts []provider.Host) *record.Tunnel {
	old := cmp.Or(p.old.Tunnel, &record.Tunnel{})
	tunnel := &record.Tunnel{Port: p.tunnelPort(old.Port), Addresses: map[string]netip.Addr{}, Static: true}
	for _, profile := range p.Stack.Profiles {
		tunnel.Emulated = tunnel.Emulated || emulated.MatchString(p.Texts[profile.XML])
	}
	if primary := p.Stack.Networks[0]; primary.Borrowed() { // It may have no DHCP server.
		tunnel.Static = primary.CIDR.IsValid() && slices.ContainsFunc(p.Stack.Profiles, func(p spec.Profile) bool { return p.FirstBoot.Addressing == stack.Static })
	}
	owners := map[netip.Addr]string{}
	for _, host := range hosts {
		address := p.hostAddress(host, old.Addresses[host.Name])
		if owner := owners[address]; owner != "" && address.IsValid() {
			p.refuse(fault.Permanent("hosts %s and %s both have the address %s", owner, host.Name, address).Try(addressRemedy, host.Name))
		}
		tunnel.Addresses[host.Name], owners[address] = address, host.Name
	}
	return tunnel
}

const addressRemedy = "set libvirt.hosts.%s.address to the IPv4 address at which the other hosts reach it"

// hostAddress returns the address at which the other hosts reach one. recorded is the address that it has had so far.
func (p *planner) hostAddress(host provider.Host, recorded netip.Addr) netip.Addr {
	switch {
	case host.Survey == nil:
	case host.Survey.NoAddress == nil:
		return host.Survey.Address
	case recorded.IsValid():
		p.warn("host %s keeps the address %s for its tunnels, since %v", host.Name, recorded, host.Survey.NoAddress)
	default:
		p.refuse(fault.Permanent("host %s needs an address for its tunnels, but %w", host.Name, host.Survey.NoAddress).Try(addressRemedy, host.Name))
	}
	return recorded
}

// tunnelPort returns the stack file's port, or the one that the stack has, or else the first that no other stack on its hosts has.
func (p *planner) tunnelPort(recorded int) int {
	owners := map[int]string{}
	for _, other := range p.Others {
		if other.Tunnel != nil {
			owners[other.Tunnel.Port] = other.Stack
		}
	}
	if port := p.Stack.Gateway.Port; port != 0 {
		if owners[port] != "" && port != recorded {
			p.refuse(fault.Permanent("libvirt.gateway.port: stack %s has UDP port %d on one of these hosts", owners[port], port).
				Try("choose another port, or leave it out to get a free one"))
		}
		return port
	}
	port := cmp.Or(recorded, firstTunnelPort)
	for owners[port] != "" { // A host that is new to the stack may have its port in use.
		port++
	}
	return port
}

// withChosenMTU returns a network of the stack file with the MTU that Drover has chosen for it, so that this is not seen as a change.
func withChosenMTU(want spec.Network, old *record.Network) spec.Network {
	if old != nil && old.ChosenMTU && want.MTU == 0 {
		want.MTU = old.MTU
	}
	return want
}

// span gives an owned network what it needs in order to be the same on every host. old may be nil.
// A network that exists keeps its MTU and its router's MAC, since its guests know them.
func (p *planner) span(next *record.Network, old *record.Network) {
	if old != nil && old.UUID == next.UUID {
		next.MTU, next.ChosenMTU, next.RouterMAC = old.MTU, old.ChosenMTU && next.MTU == 0, old.RouterMAC
	}
	if p.plan.Record.Tunnel == nil {
		return
	}
	seen := p.Survey.Networks[next.Name]
	exists := seen.UUID == next.UUID
	if next.MTU == 0 && !exists && !p.draft.NetworkInUse(next.Key) {
		next.MTU, next.ChosenMTU = gateway.MTU, true
	}
	if next.MTU > gateway.MaxMTU {
		p.refuse(fault.Permanent("%s: mtu is %d, and a network that spans hosts can have at most %d", record.NetworkPath(next.Key), next.MTU, gateway.MaxMTU).
			Try("lower it, or leave it out"))
	}
	if next.RouterMAC == "" && exists && next.Gateway.IsValid() {
		next.RouterMAC = seen.MAC
	}
	if next.RouterMAC == "" && next.Gateway.IsValid() {
		next.RouterMAC = macOf(next.Gateway)
	}
}

// last returns the highest free address. Gateways take those, so that the machines get the same addresses as on one host.
func (a *addressPool) last() (netip.Addr, bool) {
	subnet := a.network.CIDR
	for address := ipv4.Add(subnet.Addr(), ipv4.Size(subnet)-2); subnet.Addr().Less(address); address = address.Prev() {
		reserved := slices.IndexFunc(a.network.Reserved, func(r spec.Range) bool { return !address.Less(r.First) && !r.Last.Less(address) })
		switch {
		case reserved >= 0:
			address = a.network.Reserved[reserved].First
		case address.Compare(a.cursor) <= 0: // next has given out all of the rest.
			return netip.Addr{}, false
		case !a.avoided[address] && a.holders[address] == "":
			a.avoided[address] = true
			return address, true
		}
	}
	return netip.Addr{}, false
}
