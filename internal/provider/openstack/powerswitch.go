package openstack

import (
	"context"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/instanceactions"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// PowerOn implements provider.PowerSwitch. It returns when the server is active.
func (p *Provider) PowerOn(ctx context.Context, m *record.Machine, timeout time.Duration) error {
	return p.do(ctx, func(c *cloud) error {
		s, err := c.existingServer(ctx, m)
		if err != nil {
			return err
		}
		// Ask for the flavor that the server has, so that it is not resized.
		same, server := *m, *m.Server
		same.Server, server.Flavor = &server, s.flavor()
		_, err = c.run(ctx, provider.Machine{Machine: &same, Profile: &spec.Profile{Readiness: spec.Readiness{Timeout: timeout}}})
		return err
	})
}

// bootingActions are Nova's names for the actions that can make a stopped server run.
var bootingActions = []string{"create", "start", "reboot", "unshelve", "rescue", "restore"}

// LastRun implements provider.PowerSwitch. It returns the ID of the last request that booted the server.
func (p *Provider) LastRun(ctx context.Context, m *record.Machine) (run string, err error) {
	err = p.do(ctx, func(c *cloud) error {
		s, err := c.server(ctx, m)
		if s == nil || s.Status != statusStopped {
			return err
		}
		newestFirst, err := listAll(ctx, "the actions of server "+s.Name, instanceactions.List(c.nova, s.ID, nil), instanceactions.ExtractInstanceActions)
		if err != nil && !forbidden(err) {
			return err
		}
		run = "unknown"
		if i := slices.IndexFunc(newestFirst, func(a instanceactions.InstanceAction) bool { return slices.Contains(bootingActions, a.Action) }); i >= 0 {
			run = newestFirst[i].RequestID
		}
		return nil
	})
	return run, err
}
