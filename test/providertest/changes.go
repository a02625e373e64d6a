package providertest

import (
	"context"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

func (s suite) addDevices() {
	first := s.Up(Stack("s", One("box", withData))).Machine(0)
	larger := Stack("s", One("box", func(s *stack.Settings) {
		s.Disks = map[string]stack.Disk{"a": {Size: 1 << 30, Bus: stack.SCSI}, "b": {Size: 1 << 30, Bus: stack.Virtio}, "data": {Size: 2 << 30, Bus: stack.Virtio}}
		s.NICs, s.CPUs, s.Memory = []stack.NIC{{Network: "back"}}, 2, 48<<20
	}))
	larger.Networks = map[string]stack.Network{"back": {Mode: stack.Isolated}}
	job := s.Prepare(larger)
	s.WantChanges(job, "create s-network-back", "restart s-box")
	m := job.Machine(0)
	check.Equal(s.T, "its UUID", m.UUID, first.UUID)
	seen := s.Observe(job.Record).Machines[m.UUID]
	check.Equal(s.T, "the disks that it lacks", seen.LostDisks, []string{"a", "b"})
	check.Equal(s.T, "the interfaces that it lacks", seen.LostNICs, []string{m.NICs[1].MAC})
	s.WantChanges(s.Plan(larger), "restart s-box")

	s.Twice(func(ctx context.Context) error { return s.PowerOff(ctx, m.Machine) })
	check.Equal(s.T, "its power", s.State(m).Power, provider.Stopped)
	s.Up(larger)
	s.WantChanges(s.Plan(larger))
	check.Equal(s.T, "its disks", s.Observe(job.Record).Machines[m.UUID].Disks, map[string]int64{"a": 1 << 30, "b": 1 << 30, "data": 2 << 30})
}

func (s suite) replaceKeepsDisks() {
	withMore := func(s *stack.Settings) {
		s.Disks = map[string]stack.Disk{"data": {Size: 1 << 30, Bus: stack.Virtio}, "more": {Size: 1 << 30, Bus: stack.Virtio}}
	}
	old := s.Up(Stack("s", One("box", withMore))).Machine(0)
	source := Stack("s", One("box", withData, func(s *stack.Settings) { s.OnChange = stack.Replace }))
	job := s.Prepare(source)
	s.WantChanges(job, "replace s-box")
	m := job.Machine(0)

	s.Twice(func(ctx context.Context) error { return s.Remove(ctx, job.Record, old.WithoutDisks([]string{"data"})) })
	s.WantObjects("record s", "network s-network", "volume s-base-0", "volume s-box-disk-data")
	check.Equal(s.T, "the disks that wait for it", s.Observe(job.Record).Machines[m.UUID].Disks, map[string]int64{"data": 1 << 30})
	s.WantChanges(s.Up(source), "create s-box")
	s.WantObjects(s.objectsOfBox()...)
	s.WantChanges(s.Plan(source))
	check.Equal(s.T, "its interfaces", s.Plan(source).Machine(0).NICs, old.NICs)
}

func (s suite) snapshots() {
	p, err := provider.SnapshotsOf(s.Driver)
	if err != nil {
		check.Permanent(s.T, err, "snapshot")
		return
	}
	m := s.Up(Stack("s", One("box", withData))).Machine(0)
	saved := func() provider.Saved {
		saved, err := p.Saved(s.T.Context(), m.Machine)
		s.Must(err)
		return saved
	}
	before := s.State(m)
	s.Twice(func(ctx context.Context) error { return p.Pause(ctx, m.Machine) })
	s.Twice(func(ctx context.Context) error { return p.TakeSnapshot(ctx, m.Machine, "one") })
	check.Equal(s.T, "its power, once saved", s.State(m).Power, provider.Paused)
	s.Twice(func(ctx context.Context) error { return p.Resume(ctx, m.Machine) })
	check.Equal(s.T, "its snapshots", saved(), provider.Saved{Names: []string{"one"}})

	for _, power := range []provider.Power{provider.Running, provider.Stopped} {
		later := before.Progress
		later.Ready = false
		s.Must(s.Mark(s.T.Context(), m.Machine, later))
		if power == provider.Stopped {
			s.Must(s.PowerOff(s.T.Context(), m.Machine))
		}
		s.Twice(func(ctx context.Context) error { return p.Revert(ctx, m.Machine, "one") })
		check.Equal(s.T, "its power, once restored", s.State(m).Power, provider.Paused)
		s.Must(p.Resume(s.T.Context(), m.Machine))
		check.Equal(s.T, "a "+string(power)+" machine, restored", s.State(m), before)
	}

	s.Twice(func(ctx context.Context) error { return p.DropSnapshot(ctx, m.Machine, "one") })
	check.Equal(s.T, "its snapshots", saved(), provider.Saved{})
	check.Permanent(s.T, p.Revert(s.T.Context(), m.Machine, "one"), "one")
}
