package guest

import (
	_ "embed"

	"github.com/drover-vm/drover/internal/fault"
)

//go:embed scripts/clean.sh
var cleanScript string

// Clean removes the guest's identity, its state and the account of this login, so that its disk can be a layer.
// Afterwards the guest writes nothing more, and soon powers off. Clean cannot be repeated, even if it fails.
func (c *Client) Clean(user, hostname string) error {
	result, err := c.sudo(cleanScript, user, hostname)
	if err == nil && result.status != 0 {
		return fault.Permanent("the guest's identity could not be removed: %s", lastLines(result.stderr)).
			Try("a layer needs a guest with systemd, GNU coreutils and util-linux, whose /etc can be written")
	}
	return err
}
