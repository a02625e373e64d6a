package providertest

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
)

// moveToCloud converts a stack for OpenStack. Each root disk becomes a boot volume, and a network without a subnet gets one.
func moveToCloud(source *stack.Stack) {
	source.OpenStack = &stack.OpenStack{}
	for key, network := range source.Networks {
		network.CIDR = cmp.Or(network.CIDR, netip.MustParsePrefix("10.99.0.0/24"))
		source.Networks[key] = network
	}
	for _, group := range source.Groups {
		for i := range group.Machines {
			m := &group.Machines[i]
			m.OpenStack.BootVolume.Size, m.Autostart, m.Timeout = cmp.Or(m.Disk, provider.SmallestDisk), false, 10*time.Minute
		}
	}
}

// domain returns the provider's name for a machine whose group has no count.
func (s Runner) domain(hostname string) string {
	if s.Cloud {
		return hostname
	}
	return hostname + "-domain"
}
