package openstack

import (
	"context"
	"encoding/json"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Definition implements provider.Definitions.
func (p *Provider) Definition(ctx context.Context, m *record.Machine) (file provider.File, err error) {
	err = p.do(ctx, func(c *cloud) error {
		s, err := c.server(ctx, m)
		if s != nil {
			file, err = c.definition(ctx, s)
		}
		return err
	})
	return file, err
}

// definition returns every field that Nova has for a server, except the user-data and the password.
func (c *cloud) definition(ctx context.Context, s *server) (provider.File, error) {
	var reply struct {
		Server map[string]json.RawMessage `json:"server"`
	}
	if err := servers.Get(ctx, c.nova, s.ID).Result.ExtractInto(&reply); err != nil {
		return provider.File{}, explainUnlessNotFound(err, "read server %s", s.Name)
	}
	delete(reply.Server, "OS-EXT-SRV-ATTR:user_data")
	delete(reply.Server, "adminPass")
	text, err := json.MarshalIndent(reply.Server, "", "  ")
	return provider.File{Name: "server.json", Content: append(text, '\n')}, err
}
