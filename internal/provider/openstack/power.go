package openstack

import (
	"context"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Nova has only one way to stop a server: it asks the guest to shut down, cuts the power a minute later, and reports success in
// both cases.

// Shutdown implements provider.Machines. It does not ask Nova to stop the server, because Nova may cut the power. It resumes a
// paused server, and returns ErrNoPowerButton for an active one, so that the caller shuts the guest down from the inside.
func (p *Provider) Shutdown(ctx context.Context, m *record.Machine) error {
	return p.do(ctx, func(c *cloud) error {
		return c.stopIfActive(ctx, m, func(*server) error { return provider.ErrNoPowerButton })
	})
}

// PowerOff implements provider.Machines.
func (p *Provider) PowerOff(ctx context.Context, m *record.Machine) error {
	return await(ctx, removalTimeout, func() (string, error) {
		state, err := p.Inspect(ctx, m)
		if err != nil || (state.Power != provider.Running && state.Power != provider.Paused) {
			return "", err
		}
		return fmt.Sprintf("server %s is still stopping", m.Domain), p.do(ctx, func(c *cloud) error {
			return c.stopIfActive(ctx, m, func(s *server) error {
				return explain(servers.Stop(ctx, c.nova, s.ID).ExtractErr(), "stop server %s", s.Name)
			})
		})
	})
}

// stopIfActive calls stop if the server is active and has no task running. If the server is paused, it resumes it, so that a
// later call can stop it.
func (c *cloud) stopIfActive(ctx context.Context, m *record.Machine, stop func(*server) error) error {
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
