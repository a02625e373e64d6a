package live

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/inventory"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
)

// SSHHosts returns OpenSSH's settings for each machine. They refer to the inventory's key files, which it writes in the private folder dir.
// So a run that replaces a machine also updates the host key for a saved ssh_config.
func (l *MachineList) SSHHosts(target spec.Target, key seal.Key, dir string) ([]inventory.SSHHost, error) {
	inv, err := l.inventory(&spec.Stack{Target: target, Sealed: seal.NewBox()}, key)
	if err != nil {
		return nil, err
	}
	if err := l.writeKeys(&inv, key, dir); err != nil {
		return nil, err
	}
	return inv.SSHHosts(target.JumpKey), nil
}

// writeKeys writes the login key and the known_hosts file in dir, and gives their paths to inv.
func (l *MachineList) writeKeys(inv *inventory.Inventory, key seal.Key, dir string) error {
	keys, err := l.Sealed.Open(key)
	if err != nil {
		return err
	}
	inv.KeyFile, inv.KnownHostsFile = filepath.Join(dir, "id_ed25519"), filepath.Join(dir, "known_hosts")
	err = errors.Join(
		os.MkdirAll(dir, 0o700), replaceFile(inv.KeyFile, []byte(keys[l.LoginKey])), replaceFile(inv.KnownHostsFile, inv.KnownHosts()),
	)
	if err != nil {
		return fault.Permanent("write the stack's SSH keys: %w", err).Try("set DROVER_HOME to a folder that you can write")
	}
	return nil
}
