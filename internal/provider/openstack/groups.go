package openstack

import (
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"

	"github.com/drover-vm/drover/internal/record"
)

// A server group cannot have tags or metadata, so Drover puts the record's ID in the names of the groups that it creates. A
// group is created with its first member, and removed with its last.

// serverGroups requests pages until one is empty, because Nova truncates this list and gives no link to the next page.
func (c *cloud) serverGroups(ctx context.Context) ([]servergroups.ServerGroup, error) {
	var groups []servergroups.ServerGroup
	for {
		page, err := listAll(ctx, "server groups", servergroups.List(c.nova, servergroups.ListOpts{Offset: len(groups)}), servergroups.ExtractServerGroups)
		if err != nil || len(page) == 0 {
			return groups, err
		}
		groups = append(groups, page...)
	}
}

func (c *cloud) ownGroups(ctx context.Context, s *record.Server) ([]servergroups.ServerGroup, error) {
	if s.OwnServerGroup == "" {
		return nil, nil
	}
	groups, err := c.serverGroups(ctx)
	return slices.DeleteFunc(groups, func(g servergroups.ServerGroup) bool { return g.Name != s.OwnServerGroup }), err
}

// ensureGroup returns the ID of the machine's server group, or "" if it has none.
func (c *cloud) ensureGroup(ctx context.Context, s *record.Server) (string, error) {
	if s.OwnServerGroup == "" {
		return s.ServerGroup, nil
	}
	c.serverGroupsMu.Lock() // only an optimization: this worker's machines then do not compete for the claim
	defer c.serverGroupsMu.Unlock()
	var id string
	err := c.createOnce(ctx, groupClaim(s), func() (bool, error) {
		found, err := c.ownGroups(ctx, s)
		if len(found) > 0 {
			id = found[0].ID
		}
		return id != "", err
	}, func() error {
		group, err := servergroups.Create(uninterruptible(ctx), c.nova, servergroups.CreateOpts{Name: s.OwnServerGroup, Policy: s.Policy}).Extract()
		if err == nil {
			id = group.ID
		}
		return explain(err, "create server group %s", s.OwnServerGroup)
	})
	return id, err
}

func groupClaim(s *record.Server) string { return "@" + s.OwnServerGroup }

// leaveGroup removes the machine's server group if it is the stack's own and has no members.
func (c *cloud) leaveGroup(ctx context.Context, s *record.Server) error {
	if s.OwnServerGroup == "" {
		return nil
	}
	var found []servergroups.ServerGroup
	_, err := c.waitForClaim(ctx, groupClaim(s), func() (_ bool, err error) {
		found, err = c.ownGroups(ctx, s)
		return len(found) > 0, err
	})
	if err != nil {
		return err
	}
	return forEach(found, func(g servergroups.ServerGroup) error {
		if len(g.Members) > 0 {
			return nil
		}
		return explainUnlessNotFound(servergroups.Delete(ctx, c.nova, g.ID).ExtractErr(), "remove server group %s", g.Name)
	})
}
