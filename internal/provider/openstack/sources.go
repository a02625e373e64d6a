package openstack

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
)

// This file finds the source address of Drover's connections to a machine. The stack's own security group must allow that address.

// sharedSpace is the address range of carrier-grade NAT. Some VPNs use it too.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

func isPrivate(address netip.Addr) bool {
	return address.Is4() && (address.IsPrivate() || address.IsLoopback() || sharedSpace.Contains(address))
}

// source returns the address from which Drover connects to a guest, or the zero address. If this host has no route to the guest
// yet (for example, its VPN is off), source returns the address from which it connects to the cloud's API.
func (p *Provider) source(ctx context.Context, c *cloud, guest netip.Addr) (netip.Addr, error) {
	if !guest.IsValid() {
		return netip.Addr{}, nil
	}
	if !p.link.UsesJumpHost() {
		source, err := p.link.Source(ctx, guest)
		if err != nil || source.IsValid() {
			return source, err
		}
		if api := c.apiAddress(ctx); api.IsValid() {
			return p.link.Source(ctx, api)
		}
		return source, nil
	}
	// Cache the jump host's answer for the guest's whole subnet, so that it is not asked once for each guest.
	subnet, _ := guest.Prefix(guest.BitLen() - 8)
	if known, ok := p.jumpSources.Load(subnet); ok {
		return known.(netip.Addr), nil
	}
	source, err := p.link.Source(ctx, guest)
	if err == nil {
		p.jumpSources.Store(subnet, source)
	}
	return source, err
}

// apiAddress returns Neutron's IPv4 address, or the zero address if only an HTTP proxy can resolve its name.
func (c *cloud) apiAddress(ctx context.Context) netip.Addr {
	endpoint, err := url.Parse(c.neutron.Endpoint)
	if err != nil {
		return netip.Addr{}
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", endpoint.Hostname())
	if err != nil {
		return netip.Addr{}
	}
	return found[0].Unmap()
}

// addressOn returns some IPv4 address that the project has on an external network, or the zero address.
func (res *resources) addressOn(networkID string) netip.Addr {
	addresses := addressesOf(filter(res.ports, func(port neutronPort) bool { return port.NetworkID == networkID }))
	note := func(network, text string) {
		if address, err := netip.ParseAddr(text); err == nil && network == networkID {
			addresses = append(addresses, address)
		}
	}
	for _, router := range res.routers {
		for _, ip := range router.GatewayInfo.ExternalFixedIPs {
			note(router.GatewayInfo.NetworkID, ip.IPAddress)
		}
	}
	for _, ip := range res.floatingIPs {
		note(ip.FloatingNetworkID, ip.FloatingIP)
	}
	return cmp.Or(filter(addresses, netip.Addr.Is4)...)
}

// surveySources fills in each machine's Source, and the cloud's Reach. It leaves unset any value that it cannot find.
func (p *Provider) surveySources(ctx context.Context, c *cloud, res *resources, rec *record.Record, survey *provider.Survey, details *cloudplan.Cloud) {
	reach := &details.Reach
	_, err := p.source(ctx, c, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	if fault.IsPermanent(err) {
		reach.Err = err
	}
	if err != nil {
		return
	}
	reach.BehindNAT = map[string]netip.Addr{}
	for _, n := range filter(res.networks, func(n network) bool { return n.External }) {
		// A new machine has no address yet, so test with another address on its network, or else with the API's address.
		sample := res.addressOn(n.ID)
		if !sample.IsValid() {
			sample = c.apiAddress(ctx)
		}
		if source, _ := p.source(ctx, c, sample); isPrivate(source) && !isPrivate(sample) {
			reach.BehindNAT[n.ID] = source
		}
	}
	for _, m := range rec.Machines {
		seen, guest := details.Servers[m.UUID], survey.Machines[m.UUID].Public
		if i := slices.IndexFunc(res.ports, func(port neutronPort) bool { return isPortOf(&m, 0, port) }); i >= 0 && !m.Server.HasFloatingIP() {
			guest = addressOf(res.ports[i])
		}
		if seen.Source, err = p.source(ctx, c, guest); err != nil {
			return
		}
		details.Servers[m.UUID] = seen
	}
}
