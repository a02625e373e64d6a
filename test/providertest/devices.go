package providertest

import (
	"net/netip"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// OnNetworks returns a stack with one machine, which has an extra interface on each of the networks "a", "b" and "c" that is named.
func OnNetworks(keys []string, edits ...Edit) *stack.Stack {
	source := Stack("s", One("box", append(edits, func(s *stack.Settings) {
		for _, key := range keys {
			s.NICs = append(s.NICs, stack.NIC{Network: key})
		}
	})...))
	source.Networks = map[string]stack.Network{}
	for _, key := range keys {
		source.Networks[key] = stack.Network{Mode: stack.Isolated, CIDR: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 99, key[0], 0}), 24)}
	}
	return source
}

func (s suite) plugDevices() {
	first := s.Up(OnNetworks(nil, withData)).Machine(0)
	sizes := map[string]int64{"a": 1 << 30, "b": 1 << 30, "data": 2 << 30}
	if s.Cloud { // A volume grows only while its server is stopped.
		sizes["data"] = 1 << 30
	}
	larger := OnNetworks([]string{"a"}, func(s *stack.Settings) {
		s.Disks = map[string]stack.Disk{
			"a": {Size: 1 << 30, Bus: stack.SCSI}, "b": {Size: 1 << 30, Bus: stack.Virtio}, "data": {Size: stack.Size(sizes["data"]), Bus: stack.Virtio},
		}
	})
	s.WantChanges(s.Prepare(larger), "create s-network-a", "update s-box")
	job := s.Up(larger)
	s.WantChanges(job, "update s-box")
	s.WantChanges(s.Plan(larger))
	seen := s.Observe(job.Record).Machines[first.UUID]
	check.Equal(s.T, "its power", seen.Power, provider.Running)
	check.Equal(s.T, "its disks", seen.Disks, sizes)
}

func (s suite) removeNIC() {
	first := s.Up(OnNetworks([]string{"a", "b"})).Machine(0)
	job := s.Up(OnNetworks([]string{"b"}))
	s.WantChanges(job, "remove s-network-a", "remove s-box/1", "update s-box")
	check.Equal(s.T, "its interfaces", job.Machine(0).NICs, []record.NIC{first.NICs[0], first.NICs[2]})
	check.Equal(s.T, "its power", s.State(first).Power, provider.Running)
	s.WantChanges(s.Plan(OnNetworks([]string{"b"})))

	// The new interface gets the index that the kept one had.
	s.setPower(first.UUID, provider.Stopped)
	s.WantChanges(s.Up(OnNetworks([]string{"b", "c"})), "create s-network-c", "start s-box")
	s.WantChanges(s.Plan(OnNetworks([]string{"b", "c"})))
	s.setPower(first.UUID, provider.Stopped)
	s.WantChanges(s.Up(OnNetworks([]string{"c"})), "remove s-network-b", "remove s-box/1", "start s-box")
	s.WantChanges(s.Plan(OnNetworks([]string{"c"})))
}

func (s suite) rename() {
	first := s.Up(Stack("s", One("box", withData))).Machine(0)
	renamed := Stack("s", One("db", withData))
	renamed.Moved = []stack.Move{{From: "box", Group: "db", Hostname: "s-db"}}
	job := s.Up(renamed)
	s.WantChanges(job, "rename s-db")
	check.Equal(s.T, "its UUID", job.Machine(0).UUID, first.UUID)
	s.WantObjects(s.objectsOfBox()...)
	s.WantChanges(s.Plan(renamed))

	// Another machine takes the old name, and each of the two is then replaced or removed.
	s.WantChanges(s.Up(Stack("s", One("db", withData), One("box", withData))), "create s-box")
	newImage := func(s *stack.Settings) { s.Image, s.OnChange = Image("other.img"), stack.Replace }
	s.WantChanges(s.Up(Stack("s", One("db", withData, newImage), One("box", withData))), "create s-base-1", "replace s-db")
	job = s.Up(Stack("s", One("db", withData, newImage)))
	s.WantChanges(job, "remove s-base-0", "remove s-box")
	check.Equal(s.T, "its data disk", job.Machine(0).Disks, first.Disks)
	s.WantChanges(s.Plan(Stack("s", One("db", withData, newImage))))
}
