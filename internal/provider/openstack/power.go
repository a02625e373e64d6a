package openstack

import (
	"context"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Nova has one way to stop a server: it asks the guest, cuts the power a minute later, and reports success either way.

// Shutdown implements provider.Machines. It only wakes a paused server, so that its guest can be told from the inside.
func (p *Provider) Shutdown(ctx context.Context, m *record.Machine) error {
	return p.do(ctx, func(c *cloud) error {
		return c.onceAwake(ctx, m, func(*server) error { return provider.ErrNoPowerButton })
	})
}

// PowerOff implements provider.Machines.
func (p *Provider) PowerOff(ctx context.Context, m *record.Machine) error {
	return await(ctx, removalTime, func() (string, error) {
		state, err := p.Inspect(ctx, m)
		if err != nil || (state.Power != provider.Running && state.Power != provider.Paused) {
			return "", err
		}
		return fmt.Sprintf("server %s is still stopping", m.Domain), p.do(ctx, func(c *cloud) error {
			return c.onceAwake(ctx, m, func(s *server) error {
				return explain(servers.Stop(ctx, c.nova, s.ID).ExtractErr(), "stop server %s", s.Name)
			})
		})
	})
}

// onceAwake calls stop if the server is active and idle. It wakes a paused one, for a later call.
func (c *cloud) onceAwake(ctx context.Context, m *record.Machine, stop func(*server) error) error {
	switch s, err := c.server(ctx, m); {
	case s == nil || s.TaskState != "":
		return err
	case s.power() == provider.Paused:
		return c.start(ctx, s)
	case s.Status == statusActive:
		return stop(s)
	}
	return nil
}
