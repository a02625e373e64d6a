package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// PortSecurity is a Neutron extension of ports and networks. It is exported because gophercloud fills in only exported types.
type PortSecurity struct {
	Enabled *bool `json:"port_security_enabled"`
}

// takesGroups reports whether the port or network can have security groups.
func (s PortSecurity) takesGroups() bool { return s.Enabled == nil || *s.Enabled }

type neutronPort struct {
	ports.Port
	PortSecurity
}

func (c *cloud) ports(ctx context.Context, opts ports.ListOpts) ([]neutronPort, error) {
	return listAll(ctx, "ports", ports.List(c.neutron, opts), func(page pagination.Page) (list []neutronPort, err error) {
		err = ports.ExtractPortsInto(page, &list)
		return list, err
	})
}

func portName(m *record.Machine, nic int) string { return fmt.Sprintf("%s-port-%d", m.Domain, nic) }

// ownPorts lists a machine's own ports, those in use first.
func (c *cloud) ownPorts(ctx context.Context, m *record.Machine) ([]neutronPort, error) {
	found, err := c.ports(ctx, ports.ListOpts{Description: mark(m.Server.SlotID), ProjectID: c.project.ID})
	found = slices.DeleteFunc(found, func(port neutronPort) bool { return !isOwnPort(m, port) })
	slices.SortFunc(found, func(a, b neutronPort) int {
		return cmp.Or(cmp.Compare(b.DeviceID, a.DeviceID), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return found, err
}

// portsOf lists the ports of one interface.
func (c *cloud) portsOf(ctx context.Context, m *record.Machine, nic int) ([]neutronPort, error) {
	if nic == 0 && m.Server.Port != "" {
		return c.ports(ctx, ports.ListOpts{ID: m.Server.Port})
	}
	found, err := c.ownPorts(ctx, m)
	return slices.DeleteFunc(found, func(port neutronPort) bool { return !isPortOf(m, nic, port) }), err
}

// ensurePorts returns a port for each interface, in order.
func (c *cloud) ensurePorts(ctx context.Context, m provider.Machine) ([]neutronPort, error) {
	ownGroup, err := c.ownGroupOf(ctx, m)
	if err != nil {
		return nil, err
	}
	made := make([]neutronPort, len(m.NICs))
	for i := range m.NICs {
		port, err := ensure(
			func() ([]neutronPort, error) { return c.portsOf(ctx, m.Machine, i) },
			func() error { return c.createPort(ctx, m, i, ownGroup) },
			func(duplicate neutronPort) error { return c.removePort(ctx, duplicate) })
		if err != nil {
			return nil, err
		}
		made[i] = port
		groups := m.Server.PortGroups(port.SecurityGroups, ownGroup)
		if port.ID != m.Server.Port && port.takesGroups() && !slices.Equal(groups, sorted(port.SecurityGroups)) {
			if err := ports.Update(ctx, c.neutron, port.ID, ports.UpdateOpts{SecurityGroups: &groups}).Err; err != nil {
				return nil, explain(err, "set the security groups of port %s", port.Name)
			}
		}
	}
	return made, nil
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }

func (c *cloud) createPort(ctx context.Context, m provider.Machine, index int, ownGroup string) error {
	if index == 0 && m.Server.Port != "" {
		return goneError("port", m.Server.Port)
	}
	if m.Server.IDs.Port(index) != "" {
		return goneError("port", portName(m.Machine, index))
	}
	nic := m.NICs[index]
	network := m.Record.Network(nic.Network)
	opts := ports.CreateOpts{Name: portName(m.Machine, index), Description: mark(m.Server.SlotID), NetworkID: network.BorrowedID, MACAddress: nic.MAC}
	if !network.Borrowed() {
		own, err := c.ownNetworks(ctx, network)
		if err != nil {
			return err
		}
		if len(own) == 0 {
			return goneError("network", network.Name)
		}
		opts.NetworkID = own[0].ID
	}
	if nic.Address.IsValid() {
		opts.FixedIPs = []map[string]string{{"ip_address": nic.Address.String()}} // ports.IP would send an empty subnet
	}
	var err error
	if opts.SecurityGroups, err = c.groupsOfNewPort(ctx, m, opts.NetworkID, ownGroup); err != nil {
		return err
	}
	err = explain(ports.Create(uninterruptible(ctx), c.neutron, opts).Err, "create port %s", opts.Name)
	if fault.IsPermanent(err) {
		// The address may be taken by the port of an earlier attempt, whose request has only now reached Neutron.
		if found, _ := c.portsOf(ctx, m.Machine, index); len(found) > 0 {
			return nil
		}
	}
	return err
}

// groupsOfNewPort returns the security groups of a new port. It returns nil to leave the choice to Neutron, as it must on a
// cloud or a network that has no security groups.
func (c *cloud) groupsOfNewPort(ctx context.Context, m provider.Machine, networkID, ownGroup string) (*[]string, error) {
	if !m.Server.OwnSecurityGroup {
		if m.Server.SecurityGroups == nil {
			return nil, nil
		}
		return &m.Server.SecurityGroups, nil
	}
	var security PortSecurity
	if err := networks.Get(ctx, c.neutron, networkID).ExtractInto(&security); err != nil || !security.takesGroups() {
		return nil, explain(err, "look up network %s", networkID)
	}
	var inherited []string
	if id := m.Record.SecurityGroup.Default; id != "" {
		inherited = []string{id}
	}
	return new(m.Server.PortGroups(inherited, ownGroup)), nil
}

// addressesOf lists every address of the ports.
func addressesOf(list []neutronPort) (addresses []netip.Addr) {
	for _, port := range list {
		for _, ip := range port.FixedIPs {
			if address, err := netip.ParseAddr(ip.IPAddress); err == nil {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

func (c *cloud) removePort(ctx context.Context, port neutronPort) error {
	return explainUnlessNotFound(ports.Delete(ctx, c.neutron, port.ID).ExtractErr(), "remove port %s", port.Name)
}

// addressOf returns a port's first IPv4 address, or else any that it has.
func addressOf(port neutronPort) (address netip.Addr) {
	for _, ip := range port.FixedIPs {
		if parsed, _ := netip.ParseAddr(ip.IPAddress); !address.IsValid() || parsed.Is4() && !address.Is4() {
			address = parsed
		}
	}
	return address
}

// FindAddress implements provider.Inspector. Neutron knows the address as soon as there is a port.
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
