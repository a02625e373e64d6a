package openstack

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/attachinterfaces"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
)

// EnsureDomain implements provider.Machines. It returns when the server is active, and has its ports.
func (p *Provider) EnsureDomain(ctx context.Context, m provider.Machine) error {
	err := p.do(ctx, func(c *cloud) error {
		return c.buildInGroup(ctx, m.Server, func() error { return c.converge(ctx, m) })
	})
	if err != nil {
		return err
	}
	return p.addMachineRules(ctx, m.Record, m.Machine)
}

func (c *cloud) converge(ctx context.Context, m provider.Machine) error {
	s, err := c.serverOrFreeName(ctx, m.Machine)
	if err != nil {
		return err
	}
	if s == nil && m.Server.IDs.Server != "" {
		return goneError("server", m.Domain)
	}
	if s != nil && s.buildFailed() {
		if err := c.removeServers(ctx, m.Machine, false); err != nil {
			return err
		}
		s = nil
	}
	nics, err := c.ensurePorts(ctx, m)
	if err != nil {
		return err
	}
	// Get the floating IP first, so that no server is booted if the cloud has run out of addresses.
	if err := c.ensureFloatingIP(ctx, m.Machine, nics[0]); err != nil {
		return err
	}
	if s == nil {
		err = c.createServer(ctx, m, nics)
	} else {
		err = c.dropClaims(ctx, m)
	}
	if err != nil {
		return err
	}
	if s != nil && s.Status == statusStopped && s.TaskState == "" {
		if err := c.attachDisks(ctx, m, s); err != nil {
			return err
		}
		if err := c.bindPorts(ctx, m, s); err != nil {
			return err
		}
	}
	if s, err = c.run(ctx, m); err != nil {
		return err
	}
	if err := c.removeServers(ctx, m.Machine, true); err != nil {
		return err
	}
	return c.bindPorts(ctx, m, s)
}

// dropClaims removes the claim that is left when an attempt created the server, but died before it saw the response.
func (c *cloud) dropClaims(ctx context.Context, m provider.Machine) error {
	_, err := c.waitForClaim(ctx, portClaim(m.Machine), c.hasServer(ctx, m.Machine))
	return err
}

// run brings the server from any state to ACTIVE. If the server is stopped and has the wrong flavor, it is resized first.
func (c *cloud) run(ctx context.Context, m provider.Machine) (s *server, err error) {
	var resized, started, waited bool
	unexplained := 0
	err = await(ctx, m.Profile.Readiness.Timeout, func() (string, error) {
		if s, err = c.existingServer(ctx, m.Machine); err != nil {
			return "", err
		}
		defer func() { waited = true }()
		pending := fmt.Sprintf("server %s is still %s", s.Name, strings.TrimSpace(s.Status+" "+s.TaskState))
		switch other := s.flavor().Name != m.Server.Flavor.Name; {
		case s.Status == statusError && s.Fault.Message == "" && unexplained < 3:
			unexplained++ // Nova stores the fault a moment after the status
			return pending, nil
		case s.Status == statusError && s.TaskState == "" && (s.buildFailed() || waited):
			return "", serverFailure(m, s)
		case s.TaskState != "":
			return pending, nil
		case s.Status == statusActive:
			return "", nil
		case s.Status == "VERIFY_RESIZE":
			return pending, c.confirmResize(ctx, s)
		case s.Status == statusStopped && other && resized:
			return "", fault.Permanent("Nova gave up resizing server %s to %s, and it is stopped", s.Name, m.Server.Flavor.Name).
				Try("`openstack server event list %s` says why; to start the server unchanged, set the flavor back", s.ID)
		case s.Status == statusStopped && other:
			resized = true
			err := servers.Resize(ctx, c.nova, s.ID, servers.ResizeOpts{FlavorRef: m.Server.Flavor.ID}).ExtractErr()
			return pending, explain(err, "resize server %s", s.Name)
		case s.power() == provider.Running || s.Status == "RESIZE":
			return pending, nil
		case started:
			return "", fault.Permanent("server %s did not start, and is %s", s.Name, s.Status).Try("`openstack server event list %s` says why", s.ID)
		}
		started = true
		return pending, c.restart(ctx, s)
	})
	return s, err
}

// confirmResize finishes a resize. Nova shows no task state while it confirms, so the next poll may send the request again.
// Nova refuses the second request, and that refusal is ignored.
func (c *cloud) confirmResize(ctx context.Context, s *server) error {
	err := explain(servers.ConfirmResize(ctx, c.nova, s.ID).ExtractErr(), "confirm the resize of server %s", s.Name)
	if status := statusOf(err); status == http.StatusBadRequest || status == http.StatusConflict {
		return nil
	}
	return err
}

// restart clears the server's Ready flag, so that its readiness is checked again, and starts it. The flag stays on a shelved or
// failed server, because Nova refuses to change the metadata of those.
func (c *cloud) restart(ctx context.Context, s *server) error {
	progress, err := s.progress()
	if err != nil {
		return err
	}
	if progress.Ready && (s.Status == statusStopped || s.power() == provider.Paused) {
		progress.Ready = false
		if err := c.mark(ctx, s, progress); err != nil {
			return err
		}
	}
	return c.start(ctx, s)
}

func (c *cloud) start(ctx context.Context, s *server) (err error) {
	switch s.Status {
	case "PAUSED":
		err = servers.Unpause(ctx, c.nova, s.ID).ExtractErr()
	case "SUSPENDED":
		err = servers.Resume(ctx, c.nova, s.ID).ExtractErr()
	case "SHELVED", "SHELVED_OFFLOADED":
		err = servers.Unshelve(ctx, c.nova, s.ID, servers.UnshelveOpts{}).ExtractErr()
	case statusError:
		err = servers.Reboot(ctx, c.nova, s.ID, servers.RebootOpts{Type: servers.HardReboot}).ExtractErr()
	default:
		err = servers.Start(ctx, c.nova, s.ID).ExtractErr()
	}
	return explain(err, "start server %s", s.Name)
}

// bindPorts attaches any port that the server lacks.
func (c *cloud) bindPorts(ctx context.Context, m provider.Machine, s *server) error {
	nics, err := c.ensurePorts(ctx, m)
	if err != nil {
		return err
	}
	return forEach(nics, func(port neutronPort) error {
		switch port.DeviceID {
		case s.ID:
			return nil
		case "":
			err := attachinterfaces.Create(uninterruptible(ctx), c.nova, s.ID, attachinterfaces.CreateOpts{PortID: port.ID}).Err
			return explain(err, "attach port %s to server %s", port.ID, s.Name)
		}
		return fault.Permanent("port %s is in use by %s", cmp.Or(port.Name, port.ID), port.DeviceID).Try("free it, or name another one in the stack file")
	})
}
