package openstack

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

func isFloatingOf(m *record.Machine, ip floatingips.FloatingIP) bool {
	return ip.ID == m.Server.FloatingIP || isOwnFloatingIP(m, ip)
}

func (c *cloud) listFloatingIPs(ctx context.Context, opts floatingips.ListOpts) ([]floatingips.FloatingIP, error) {
	return listOptional(ctx, "floating IPs", floatingips.List(c.neutron, opts), floatingips.ExtractFloatingIPs)
}

// floatingIPs lists a machine's own or borrowed floating IPs. Those that are attached to a port come first.
func (c *cloud) floatingIPs(ctx context.Context, m *record.Machine) ([]floatingips.FloatingIP, error) {
	if !m.Server.HasFloatingIP() {
		return nil, nil
	}
	opts := floatingips.ListOpts{ID: m.Server.FloatingIP}
	if opts.ID == "" {
		opts.Description, opts.ProjectID, opts.FloatingNetworkID = mark(m.Server.SlotID), c.project.ID, m.Server.FloatingNetwork
	}
	found, err := c.listFloatingIPs(ctx, opts)
	found = slices.DeleteFunc(found, func(ip floatingips.FloatingIP) bool { return !isFloatingOf(m, ip) })
	slices.SortFunc(found, func(a, b floatingips.FloatingIP) int {
		return cmp.Or(cmp.Compare(b.PortID, a.PortID), cmp.Compare(a.ID, b.ID))
	})
	return found, err
}

// publicAddress returns the machine's floating IP if it is attached to a port, and otherwise the zero address.
func publicAddress(m *record.Machine, among []floatingips.FloatingIP) (address netip.Addr) {
	if i := slices.IndexFunc(among, func(ip floatingips.FloatingIP) bool { return isFloatingOf(m, ip) && ip.PortID != "" }); i >= 0 {
		address, _ = netip.ParseAddr(among[i].FloatingIP)
	}
	return address
}

func (c *cloud) ensureFloatingIP(ctx context.Context, m *record.Machine, port neutronPort) error {
	if !m.Server.HasFloatingIP() {
		return nil
	}
	ip, err := ensure(
		func() ([]floatingips.FloatingIP, error) { return c.floatingIPs(ctx, m) },
		func() error {
			if id := cmp.Or(m.Server.FloatingIP, m.Server.IDs.FloatingIP); id != "" {
				return goneError("floating IP", id)
			}
			opts := floatingips.CreateOpts{Description: mark(m.Server.SlotID), FloatingNetworkID: m.Server.FloatingNetwork}
			return explain(floatingips.Create(uninterruptible(ctx), c.neutron, opts).Err, "create a floating IP")
		},
		func(duplicate floatingips.FloatingIP) error { return c.removeFloatingIP(ctx, duplicate) })
	switch {
	case err != nil || ip.PortID == port.ID:
		return err
	case ip.PortID != "":
		return fault.Permanent("floating IP %s is in use by port %s", ip.FloatingIP, ip.PortID).Try("free it, or name another one in the stack file")
	}
	opts := floatingips.UpdateOpts{PortID: &port.ID, FixedIP: addressOf(port).String()}
	return explain(floatingips.Update(ctx, c.neutron, ip.ID, opts).Err, "attach floating IP %s", ip.FloatingIP)
}

// releaseFloatingIP deletes a machine's own floating IP. A floating IP that is kept must be detached from a borrowed port here.
// On the machine's own port that is not needed, because deleting the port detaches it.
func (c *cloud) releaseFloatingIP(ctx context.Context, m *record.Machine) error {
	found, err := c.listFloatingIPs(ctx, floatingips.ListOpts{ProjectID: c.project.ID})
	if err != nil {
		return err
	}
	return forEach(found, func(ip floatingips.FloatingIP) error {
		switch {
		case isOwnFloatingIP(m, ip):
			return c.removeFloatingIP(ctx, ip)
		case isAttachedByDrover(m, ip):
			return explainUnlessNotFound(floatingips.Update(ctx, c.neutron, ip.ID, floatingips.UpdateOpts{PortID: new("")}).Err, "detach floating IP %s", ip.FloatingIP)
		}
		return nil
	})
}

// isAttachedByDrover reports whether ip is on the machine's borrowed port because Drover attached it there.
func isAttachedByDrover(m *record.Machine, ip floatingips.FloatingIP) bool {
	placed := ip.ID == m.Server.FloatingIP && !m.Server.FloatingIPWasAttached || ip.ID == m.Server.IDs.FloatingIP
	return placed && ip.PortID != "" && ip.PortID == m.Server.Port
}

func (c *cloud) removeFloatingIP(ctx context.Context, ip floatingips.FloatingIP) error {
	return explainUnlessNotFound(floatingips.Delete(ctx, c.neutron, ip.ID).ExtractErr(), "remove floating IP %s", ip.FloatingIP)
}
