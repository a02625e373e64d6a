package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

func portName(m *record.Machine, nic int) string { return fmt.Sprintf("%s-port-%d", m.Hostname, nic) }

// ownPorts lists a machine's own ports, those in use first.
func (c *cloud) ownPorts(ctx context.Context, m *record.Machine) ([]ports.Port, error) {
	found, err := c.ports(ctx, ports.ListOpts{Description: mark(m.Server.Seat), ProjectID: c.project})
	found = slices.DeleteFunc(found, func(port ports.Port) bool { return port.Description != mark(m.Server.Seat) })
	slices.SortFunc(found, func(a, b ports.Port) int {
		return cmp.Or(cmp.Compare(b.DeviceID, a.DeviceID), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return found, err
}

// portsOf lists the ports of one interface.
func (c *cloud) portsOf(ctx context.Context, m *record.Machine, nic int) ([]ports.Port, error) {
	if nic == 0 && m.Server.Port != "" {
		return c.ports(ctx, ports.ListOpts{ID: m.Server.Port})
	}
	found, err := c.ownPorts(ctx, m)
	return slices.DeleteFunc(found, func(port ports.Port) bool { return port.Name != portName(m, nic) }), err
}

// ensurePorts returns a port for each interface, in order.
func (c *cloud) ensurePorts(ctx context.Context, m provider.Machine) ([]ports.Port, error) {
	made := make([]ports.Port, len(m.NICs))
	for i := range m.NICs {
		port, err := ensure(
			func() ([]ports.Port, error) { return c.portsOf(ctx, m.Machine, i) },
			func() error { return c.createPort(ctx, m, i) },
			func(twin ports.Port) error { return c.removePort(ctx, twin) })
		if err != nil {
			return nil, err
		}
		made[i] = port
		if groups := m.Server.SecurityGroups; groups != nil && port.ID != m.Server.Port && !slices.Equal(groups, sorted(port.SecurityGroups)) {
			if err := ports.Update(ctx, c.neutron, port.ID, ports.UpdateOpts{SecurityGroups: &groups}).Err; err != nil {
				return nil, explain(err, "set the security groups of port %s", port.Name)
			}
		}
	}
	return made, nil
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }

func (c *cloud) createPort(ctx context.Context, m provider.Machine, index int) error {
	if index == 0 && m.Server.Port != "" {
		return vanished("port", m.Server.Port)
	}
	nic := m.NICs[index]
	network := m.Record.Network(nic.Network)
	opts := ports.CreateOpts{Name: portName(m.Machine, index), Description: mark(m.Server.Seat), NetworkID: network.BorrowedID, MACAddress: nic.MAC}
	if !network.Borrowed() {
		own, err := c.ownNetworks(ctx, network)
		if err != nil {
			return err
		}
		if len(own) == 0 {
			return vanished("network", network.Name)
		}
		opts.NetworkID = own[0].ID
	}
	if nic.Address.IsValid() {
		opts.FixedIPs = []map[string]string{{"ip_address": nic.Address.String()}} // ports.IP would send an empty subnet
	}
	if m.Server.SecurityGroups != nil {
		opts.SecurityGroups = &m.Server.SecurityGroups
	}
	err := explain(ports.Create(unbroken(ctx), c.neutron, opts).Err, "create port %s", opts.Name)
	if fault.IsPermanent(err) {
		// What has the address may be the port of an earlier attempt, which has only now arrived.
		if found, _ := c.portsOf(ctx, m.Machine, index); len(found) > 0 {
			return nil
		}
	}
	return err
}

func (c *cloud) removePort(ctx context.Context, port ports.Port) error {
	return gone(ports.Delete(ctx, c.neutron, port.ID).ExtractErr(), "remove port %s", port.Name)
}

// addressOf returns a port's first IPv4 address, or else any that it has.
func addressOf(port ports.Port) (address netip.Addr) {
	for _, ip := range port.FixedIPs {
		if parsed, _ := netip.ParseAddr(ip.IPAddress); !address.IsValid() || parsed.Is4() && !address.Is4() {
			address = parsed
		}
	}
	return address
}

// FindAddress implements provider.Guests. Neutron knows the address as soon as there is a port.
func (p *Provider) FindAddress(ctx context.Context, m *record.Machine) (address netip.Addr, err error) {
	err = p.do(ctx, func(c *cloud) error {
		found, err := c.portsOf(ctx, m, 0)
		if len(found) > 0 {
			address = addressOf(found[0])
		}
		return err
	})
	return address, err
}

func isFloatingOf(m *record.Machine, ip floatingips.FloatingIP) bool {
	return ip.ID == m.Server.FloatingIP || ip.Description == mark(m.Server.Seat)
}

func (c *cloud) listFloatingIPs(ctx context.Context, opts floatingips.ListOpts) ([]floatingips.FloatingIP, error) {
	found, err := all(ctx, "floating IPs", floatingips.List(c.neutron, opts), floatingips.ExtractFloatingIPs)
	if statusOf(err) == http.StatusNotFound {
		return nil, nil // the cloud has no routers
	}
	return found, err
}

// floatingIPs lists a machine's own or borrowed floating IPs, those in use first.
func (c *cloud) floatingIPs(ctx context.Context, m *record.Machine) ([]floatingips.FloatingIP, error) {
	if !m.Server.Floats() {
		return nil, nil
	}
	opts := floatingips.ListOpts{ID: m.Server.FloatingIP}
	if opts.ID == "" {
		opts.Description, opts.ProjectID, opts.FloatingNetworkID = mark(m.Server.Seat), c.project, m.Server.FloatingNetwork
	}
	found, err := c.listFloatingIPs(ctx, opts)
	found = slices.DeleteFunc(found, func(ip floatingips.FloatingIP) bool { return !isFloatingOf(m, ip) })
	slices.SortFunc(found, func(a, b floatingips.FloatingIP) int {
		return cmp.Or(cmp.Compare(b.PortID, a.PortID), cmp.Compare(a.ID, b.ID))
	})
	return found, err
}

// publicAddress returns the machine's floating IP, if it leads to a port.
func publicAddress(m *record.Machine, among []floatingips.FloatingIP) (address netip.Addr) {
	if i := slices.IndexFunc(among, func(ip floatingips.FloatingIP) bool { return isFloatingOf(m, ip) && ip.PortID != "" }); i >= 0 {
		address, _ = netip.ParseAddr(among[i].FloatingIP)
	}
	return address
}

func (c *cloud) ensureFloatingIP(ctx context.Context, m *record.Machine, port ports.Port) error {
	if !m.Server.Floats() {
		return nil
	}
	ip, err := ensure(
		func() ([]floatingips.FloatingIP, error) { return c.floatingIPs(ctx, m) },
		func() error {
			if m.Server.FloatingIP != "" {
				return vanished("floating IP", m.Server.FloatingIP)
			}
			opts := floatingips.CreateOpts{Description: mark(m.Server.Seat), FloatingNetworkID: m.Server.FloatingNetwork}
			return explain(floatingips.Create(unbroken(ctx), c.neutron, opts).Err, "create a floating IP")
		},
		func(twin floatingips.FloatingIP) error { return c.removeFloatingIP(ctx, twin) })
	switch {
	case err != nil || ip.PortID == port.ID:
		return err
	case ip.PortID != "":
		return fault.Permanent("floating IP %s is in use by port %s", ip.FloatingIP, ip.PortID).Try("free it, or name another")
	}
	opts := floatingips.UpdateOpts{PortID: &port.ID, FixedIP: addressOf(port).String()}
	return explain(floatingips.Update(ctx, c.neutron, ip.ID, opts).Err, "attach floating IP %s", ip.FloatingIP)
}

// releaseFloatingIP removes a machine's own floating IP. A borrowed one leaves an own port with
// that port, and must be taken off a borrowed one.
func (c *cloud) releaseFloatingIP(ctx context.Context, m *record.Machine) error {
	found, err := c.listFloatingIPs(ctx, floatingips.ListOpts{ProjectID: c.project})
	if err != nil {
		return err
	}
	return each(found, func(ip floatingips.FloatingIP) error {
		switch {
		case ip.Description == mark(m.Server.Seat):
			return c.removeFloatingIP(ctx, ip)
		case isLent(m, ip):
			return gone(floatingips.Update(ctx, c.neutron, ip.ID, floatingips.UpdateOpts{PortID: new("")}).Err, "detach floating IP %s", ip.FloatingIP)
		}
		return nil
	})
}

// isLent reports whether Drover put a borrowed floating IP on a borrowed port.
func isLent(m *record.Machine, ip floatingips.FloatingIP) bool {
	return ip.ID == m.Server.FloatingIP && !m.Server.FloatingCame && ip.PortID != "" && ip.PortID == m.Server.Port
}

func (c *cloud) removeFloatingIP(ctx context.Context, ip floatingips.FloatingIP) error {
	return gone(floatingips.Delete(ctx, c.neutron, ip.ID).ExtractErr(), "remove floating IP %s", ip.FloatingIP)
}
