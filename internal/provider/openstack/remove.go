package openstack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// removalTimeout limits the wait for one server or volume to be deleted.
const removalTimeout = 15 * time.Minute

// Remove implements provider.Machines.
func (p *Provider) Remove(ctx context.Context, rec *record.Record, m *record.Machine) error {
	return p.do(ctx, func(c *cloud) error {
		// A request to create the server may still be in flight.
		if _, err := c.waitForClaim(ctx, portClaim(m), c.hasServer(ctx, m)); err != nil {
			return err
		}
		if err := c.removeServers(ctx, m, false); err != nil {
			return err
		}
		if err := c.removeUnlisted(ctx, m); err != nil {
			return err
		}
		if err := c.leaveGroup(ctx, m.Server); err != nil {
			return err
		}
		// A removal that timed out may run after the machine's replacement was created. The slot's other objects then belong to the
		// replacement, and must stay.
		others, err := c.sameNameServers(ctx, m)
		if err != nil || slices.ContainsFunc(others, func(s *server) bool { return s.machine() != "" && s.Metadata[slotKey] == m.Server.SlotID }) {
			return err
		}
		if err := c.releaseFloatingIP(ctx, m); err != nil {
			return err
		}
		if err := c.removeLeftovers(ctx, m); err != nil {
			return err
		}
		if err := forEach(volumeNames(m), func(name string) error { return c.removeOwnVolume(ctx, m, name) }); err != nil {
			return err
		}
		if rec.Builder != nil {
			if err := c.dropLayerClaim(ctx, m); err != nil {
				return err
			}
		}
		nics, err := c.ownPorts(ctx, m)
		if err == nil {
			err = c.revoke(ctx, rec.SecurityGroup, m, nics)
		}
		if err != nil {
			return err
		}
		return forEach(nics, func(port neutronPort) error { return c.removePort(ctx, port) })
	})
}

// removeOwnVolume removes the machine's volume of that name. It first waits until no request to create the volume can be in flight.
func (c *cloud) removeOwnVolume(ctx context.Context, m *record.Machine, name string) error {
	var v *volumes.Volume
	_, err := c.waitForClaim(ctx, volumeClaim(m, name), func() (_ bool, err error) {
		v, err = c.ownVolume(ctx, m, name)
		return v != nil, err
	})
	if err != nil || v == nil {
		return err
	}
	return c.removeVolume(ctx, *v)
}

// removeLeftovers finishes a replacement that was interrupted after the old server was deleted. Each leftover is the ID of a
// volume or of a floating IP.
func (c *cloud) removeLeftovers(ctx context.Context, m *record.Machine) error {
	return forEach(m.Server.IDs.Leftovers, func(id string) error {
		switch v, err := c.volume(ctx, id); {
		case err != nil:
			return err
		case v != nil && slices.Contains(slices.Collect(maps.Values(m.Disks)), v.Name):
			return nil // the stack file has that disk again
		case v != nil:
			return c.removeVolume(ctx, *v)
		}
		return c.removeFloatingIP(ctx, floatingips.FloatingIP{ID: id, FloatingIP: id})
	})
}

// removeServers deletes the machine's server unless keep is set, and waits until it is gone. It also deletes any duplicate that
// was never built, which a retried request can leave. A second server that was built is a copy that someone else made, so it
// stays.
func (c *cloud) removeServers(ctx context.Context, m *record.Machine, keep bool) error {
	asked, own := map[string]bool{}, ""
	return await(ctx, removalTimeout, func() (string, error) {
		found, err := c.ownServers(ctx, m)
		if len(found) > 0 {
			own = cmp.Or(own, found[0].ID)
		}
		found = slices.DeleteFunc(found, func(s *server) bool { return s.ID == own && keep || s.ID != own && s.built() })
		if err != nil || len(found) == 0 {
			return "", err
		}
		return fmt.Sprintf("server %s is still being deleted", m.Domain), forEach(found, func(s *server) error {
			switch {
			case s.TaskState == "deleting":
				return nil
			case asked[s.ID] && s.Status == statusError && s.TaskState == "" && !s.buildFailed():
				return fault.Permanent("Nova failed to delete server %s: %s", s.Name, s.fault()).Try("run the command again, or ask the cloud's operator")
			}
			asked[s.ID] = true
			return explainUnlessNotFound(servers.Delete(ctx, c.nova, s.ID).ExtractErr(), "remove server %s", s.Name)
		})
	})
}

// removeUnlisted removes a server that Nova leaves out of its lists, and finds it through the machine's port. Such a server is
// either soft-deleted (Nova keeps it for a while), or in a cell that Nova cannot reach. In the second case the lookup by ID
// fails, and so does the removal.
func (c *cloud) removeUnlisted(ctx context.Context, m *record.Machine) error {
	return await(ctx, removalTimeout, func() (string, error) {
		nics, err := c.portsOf(ctx, m, 0)
		if err != nil || len(nics) == 0 || nics[0].DeviceID == "" {
			return "", err
		}
		found, err := servers.Get(ctx, c.nova, nics[0].DeviceID).Extract()
		if err != nil || !isServerOf(m, &server{*found}) {
			return "", explainUnlessNotFound(err, "look for server %s", m.Domain)
		}
		if found.TaskState != "deleting" {
			err = explainUnlessNotFound(servers.ForceDelete(ctx, c.nova, found.ID).ExtractErr(), "remove server %s", m.Domain)
		}
		return fmt.Sprintf("server %s is still being deleted", m.Domain), err
	})
}
