package guest

import (
	"crypto/sha256"
	_ "embed" // for the scripts
	"fmt"
	"path"
	"strings"

	"github.com/pkg/sftp"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/templates"
)

var (
	//go:embed scripts/current.sh
	currentScript string
	//go:embed scripts/install.sh
	installScript string
)

// Push installs a service's configuration and reloads the service. It does nothing if the service already runs with that
// configuration. If the service rejects the configuration, Push returns a permanent error, and the old one stays in use.
func (c *Client) Push(s templates.Service) error {
	previous := path.Join(templates.StateFolder, s.Name+".previous")
	current, err := c.sudo(currentScript, s.Path, previous, fmt.Sprintf("%x", sha256.Sum256(s.Content)), s.Active)
	if err != nil || current.status == 0 {
		return err
	}
	upload, err := c.upload(s.Content)
	if err != nil {
		return fmt.Errorf("send %s's configuration by SFTP: %w", s.Name, err)
	}
	result, err := c.sudo(installScript, s.Path, previous, upload, fmt.Sprintf("%o", s.Mode), s.Check, s.Reload)
	switch result.status {
	case 65:
		return fault.Permanent("%s refused its new configuration, and keeps the old one:\n%s", s.Name, lastLines(result.stderr)).
			Try("fix roles.%s; `drover render` shows the configuration", s.Name)
	case 69:
		return fault.Permanent("%s could not load its new configuration, and the old one is back:\n%s", s.Name, lastLines(result.stderr)).
			Try("`journalctl -e` in the guest may say more")
	}
	_, err = requireSuccess(result, err)
	return err
}

// PendingWarning returns a warning if part of a service's configuration takes effect only after the user acts, for example by restarting
// Vault. Otherwise it returns "".
func (c *Client) PendingWarning(s templates.Service) (string, error) {
	if s.Pending == "" {
		return "", nil
	}
	warning, err := requireSuccess(c.sudo(s.Pending))
	return strings.TrimSpace(warning), err
}

// upload writes content to a new folder that only the user can read, and returns the file's path.
func (c *Client) upload(content []byte) (string, error) {
	folder, err := requireSuccess(c.run("mktemp -d"))
	if err != nil {
		return "", err
	}
	files, err := sftp.NewClient(c.ssh)
	if err != nil {
		return "", err
	}
	defer files.Close()
	name := path.Join(strings.TrimSpace(folder), "config")
	file, err := files.Create(name)
	if err != nil {
		return "", err
	}
	if _, err := file.Write(content); err != nil {
		return "", err
	}
	return name, file.Close()
}
