package openstack

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/mtu"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
)

// Each lookup checks the mark of its results again. A service ignores a filter that it does not know, and then returns everything.

func (c *cloud) ownNetworks(ctx context.Context, n *record.Network) ([]networks.Network, error) {
	found, err := listAll(ctx, "networks", networks.List(c.neutron, networks.ListOpts{Description: mark(n.UUID), ProjectID: c.project.ID}), networks.ExtractNetworks)
	found = slices.DeleteFunc(found, func(f networks.Network) bool { return !isNetworkOf(n, f) })
	slices.SortFunc(found, func(a, b networks.Network) int {
		return cmp.Or(len(b.Subnets)-len(a.Subnets), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return found, err
}

func (c *cloud) routers(ctx context.Context, opts routers.ListOpts) ([]routers.Router, error) {
	return listOptional(ctx, "routers", routers.List(c.neutron, opts), routers.ExtractRouters)
}

func (c *cloud) ownRouters(ctx context.Context, n *record.Network) ([]routers.Router, error) {
	found, err := c.routers(ctx, routers.ListOpts{Description: mark(n.UUID), ProjectID: c.project.ID})
	found = slices.DeleteFunc(found, func(f routers.Router) bool { return !isRouterOf(n, f) })
	slices.SortFunc(found, func(a, b routers.Router) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return found, err
}

// isGateway matches the port of a plain, a distributed and a highly available router.
func isGateway(port neutronPort) bool {
	return strings.HasPrefix(port.DeviceOwner, "network:router_interface") || port.DeviceOwner == "network:ha_router_replicated_interface"
}

// EnsureNetwork implements provider.Networks. It reserves no addresses: each machine's ports do that, and they are created with
// the machine.
func (p *Provider) EnsureNetwork(ctx context.Context, _ *record.Record, n *record.Network) error {
	return p.do(ctx, func(c *cloud) error {
		network, err := ensure(
			func() ([]networks.Network, error) { return c.ownNetworks(ctx, n) },
			func() error { return c.createNetwork(ctx, n) },
			func(duplicate networks.Network) error { return c.removeNetwork(ctx, duplicate) })
		if err != nil {
			return err
		}
		if len(network.Subnets) == 0 {
			subnet, err := subnets.Create(uninterruptible(ctx), c.neutron, subnetFor(n, network.ID)).Extract()
			if err != nil {
				return explain(err, "create the subnet of %s", n.Name)
			}
			network.Subnets = []string{subnet.ID}
		}
		if n.Uplink == "" {
			return nil
		}
		return c.ensureRouter(ctx, n, network)
	})
}

func (c *cloud) createNetwork(ctx context.Context, n *record.Network) error {
	if n.NeutronID != "" {
		return goneError("network", n.Name)
	}
	sameName, err := listAll(ctx, "networks", networks.List(c.neutron, networks.ListOpts{Name: n.Name, ProjectID: c.project.ID}), networks.ExtractNetworks)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(sameName, func(f networks.Network) bool { return f.Description != mark(n.UUID) }) {
		return provider.NotOwned("network", n.Name)
	}
	opts := mtu.CreateOptsExt{CreateOptsBuilder: networks.CreateOpts{Name: n.Name, Description: mark(n.UUID)}, MTU: n.MTU}
	return explain(networks.Create(uninterruptible(ctx), c.neutron, opts).Err, "create network %s", n.Name)
}

func subnetFor(n *record.Network, networkID string) subnets.CreateOpts {
	first, last := cloudplan.NeutronPool(n.CIDR)
	opts := subnets.CreateOpts{
		NetworkID: networkID, Name: n.Name, Description: mark(n.UUID), IPVersion: gophercloud.IPv4, CIDR: n.CIDR.String(), GatewayIP: new(""),
		AllocationPools: []subnets.AllocationPool{{Start: first.String(), End: last.String()}},
	}
	if n.Uplink != "" {
		opts.GatewayIP = new(n.Gateway.String())
	}
	for _, server := range n.DNS {
		opts.DNSNameservers = append(opts.DNSNameservers, server.String())
	}
	return opts
}

func (c *cloud) ensureRouter(ctx context.Context, n *record.Network, network networks.Network) error {
	router, err := ensure(
		func() ([]routers.Router, error) { return c.ownRouters(ctx, n) },
		func() error {
			if n.RouterID != "" {
				return goneError("router", n.Name)
			}
			opts := routers.CreateOpts{Name: n.Name, Description: mark(n.UUID), GatewayInfo: &routers.GatewayInfo{NetworkID: n.Uplink}}
			return explain(routers.Create(uninterruptible(ctx), c.neutron, opts).Err, "create router %s", n.Name)
		},
		func(duplicate routers.Router) error { return c.removeRouter(ctx, duplicate) })
	if err != nil {
		return err
	}
	attached, err := c.ports(ctx, ports.ListOpts{NetworkID: network.ID, DeviceID: router.ID})
	if err != nil || slices.ContainsFunc(attached, isGateway) {
		return err
	}
	err = routers.AddInterface(uninterruptible(ctx), c.neutron, router.ID, routers.AddInterfaceOpts{SubnetID: network.Subnets[0]}).Err
	return explain(err, "attach router %s", n.Name)
}

// RemoveNetwork implements provider.Networks. It removes the router first and the network last, because a later plan finds the
// router only through the network.
func (p *Provider) RemoveNetwork(ctx context.Context, n *record.Network) error {
	return p.do(ctx, func(c *cloud) error {
		found, err := c.ownNetworks(ctx, n)
		if err != nil {
			return err
		}
		if err := forEach(found, func(network networks.Network) error { return c.checkUnused(ctx, network) }); err != nil {
			return err
		}
		own, err := c.ownRouters(ctx, n)
		if err != nil {
			return err
		}
		if err := forEach(own, func(router routers.Router) error { return c.removeRouter(ctx, router) }); err != nil {
			return err
		}
		return forEach(found, func(network networks.Network) error { return c.removeNetwork(ctx, network) })
	})
}

// checkUnused returns an error if someone else's server or port is on the network, so that Drover does not disconnect it.
func (c *cloud) checkUnused(ctx context.Context, network networks.Network) error {
	on, err := c.ports(ctx, ports.ListOpts{NetworkID: network.ID})
	if err != nil {
		return err
	}
	for _, port := range on {
		if strings.HasPrefix(port.DeviceOwner, "network:") {
			continue
		}
		user := "port " + cmp.Or(port.Name, port.ID)
		if strings.HasPrefix(port.DeviceOwner, "compute:") {
			if server, err := servers.Get(ctx, c.nova, port.DeviceID).Extract(); err == nil {
				user = "server " + server.Name
			}
		}
		return fault.Permanent("%s, which is not this stack's, is on network %s", user, network.Name).Try("remove it, and run the command again")
	}
	return nil
}

func (c *cloud) removeRouter(ctx context.Context, router routers.Router) error {
	attached, err := c.ports(ctx, ports.ListOpts{DeviceID: router.ID})
	if err != nil {
		return err
	}
	for _, port := range slices.DeleteFunc(attached, func(port neutronPort) bool { return !isGateway(port) }) {
		err := routers.RemoveInterface(ctx, c.neutron, router.ID, routers.RemoveInterfaceOpts{PortID: port.ID}).Err
		if err := explainUnlessNotFound(err, "detach router %s", router.Name); err != nil {
			return err
		}
	}
	return explainUnlessNotFound(routers.Delete(ctx, c.neutron, router.ID).ExtractErr(), "remove router %s", router.Name)
}

func (c *cloud) removeNetwork(ctx context.Context, network networks.Network) error {
	return explainUnlessNotFound(networks.Delete(ctx, c.neutron, network.ID).ExtractErr(), "remove network %s", network.Name)
}
