package guest

import (
	"encoding/json"
	"fmt"

	"github.com/drover-vm/drover/templates/gateway"
	"github.com/drover-vm/drover/templates/role"
)

// ConfigureGateway gives a gateway its files, and makes its devices match them.
func (c *Client) ConfigureGateway(files []role.File) error {
	if err := c.Put(files...); err != nil {
		return err
	}
	_, err := requireSuccess(c.sudo(gateway.Apply))
	return err
}

// CheckPaths makes a gateway try the paths to the gateways of those hosts.
func (c *Client) CheckPaths(hosts []string) (paths map[string]gateway.Path, err error) {
	text, err := requireSuccess(c.sudo(gateway.Check(hosts)))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(text), &paths); err != nil {
		return nil, fmt.Errorf("read the result of the gateway's check: %w", err)
	}
	return paths, nil
}
