package openstack

import (
	"context"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/attachinterfaces"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Plug implements provider.Devices. It grows no volume, since nothing shows whether Nova would tell the guest of the new size.
func (p *Provider) Plug(ctx context.Context, m provider.Machine) error {
	return p.do(ctx, func(c *cloud) error {
		s, err := c.server(ctx, m.Machine)
		if s == nil || s.Status != statusActive {
			return err
		}
		if err := c.attachDisks(ctx, m, s); err != nil {
			return err
		}
		return c.bindPorts(ctx, m, s)
	})
}

// RemoveNIC implements provider.Devices.
func (p *Provider) RemoveNIC(ctx context.Context, rec *record.Record, m *record.Machine, index int) error {
	return p.do(ctx, func(c *cloud) error {
		found, err := c.portsOf(ctx, m, index)
		if err == nil {
			err = c.revoke(ctx, rec.SecurityGroup, m, found)
		}
		if err != nil {
			return err
		}
		return forEach(found, func(port neutronPort) error {
			if err := c.detachPort(ctx, m, index, port); err != nil {
				return err
			}
			return c.removePort(ctx, port)
		})
	})
}

// detachPort has Nova take a port from the machine's server. Deleting a port that is attached could leave its device in the guest.
func (c *cloud) detachPort(ctx context.Context, m *record.Machine, index int, port neutronPort) error {
	s, err := c.server(ctx, m)
	if s == nil || port.DeviceID != s.ID {
		return err
	}
	err = attachinterfaces.Delete(uninterruptible(ctx), c.nova, s.ID, port.ID).ExtractErr()
	if err := explainUnlessNotFound(err, "detach port %s from server %s", port.Name, s.Name); err != nil {
		return err
	}
	return await(ctx, removalTimeout, func() (string, error) {
		now, err := c.portsOf(ctx, m, index)
		if len(filter(now, func(other neutronPort) bool { return other.ID == port.ID && other.DeviceID != "" })) > 0 {
			return fmt.Sprintf("port %s is still attached to server %s", port.Name, s.Name), err
		}
		return "", err
	})
}
