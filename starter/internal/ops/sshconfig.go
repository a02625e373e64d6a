package ops

import (
	"context"
	"slices"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/inventory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
)

// SSHHosts returns OpenSSH's settings for the named machines and groups, or for all machines if there is no name.
// It writes the key files that the settings refer to.
func SSHHosts(ctx context.Context, source stack.Options, names []string) (hosts []inventory.SSHHost, err error) {
	home, err := engine.DefaultHome()
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		names = []string{AllMachines}
	}
	err = WithExisting(ctx, source, func(s Existing) error {
		chosen, err := s.machinesNamed(names)
		if err != nil {
			return err
		}
		key := seal.NewKey()
		list, err := s.ListMachines(ctx, key)
		if err != nil {
			return err
		}
		hosts, err = list.SSHHosts(s.Target, key, home.StackDir(stackID(s.Record.Stack, s.Target)))
		hosts = slices.DeleteFunc(hosts, func(h inventory.SSHHost) bool {
			return !slices.ContainsFunc(chosen, func(m *record.Machine) bool { return m.Hostname == h.Machine })
		})
		return err
	})
	return hosts, err
}
