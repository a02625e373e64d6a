package providertest

import (
	"cmp"
	"time"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
)

// moveToCloud gives a stack the nearest form that OpenStack has: each root disk becomes a boot volume.
func moveToCloud(source *stack.Stack) {
	source.OpenStack = &stack.OpenStack{}
	for _, group := range source.Groups {
		for i := range group.Machines {
			m := &group.Machines[i]
			m.OpenStack.BootVolume.Size, m.Autostart, m.Timeout = cmp.Or(m.Disk, provider.SmallestDisk), false, 10*time.Minute
		}
	}
}

// domain is the name that the provider knows an uncounted machine by.
func (s Site) domain(hostname string) string {
	if s.Cloud {
		return hostname
	}
	return hostname + "-domain"
}
