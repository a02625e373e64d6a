package providertest

import (
	"bytes"
	"context"
	"net/netip"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

func withData(s *stack.Settings) {
	s.Disks = map[string]stack.Disk{"data": {Size: 1 << 30, Bus: stack.Virtio}}
}

// objectsOfBox lists the objects of stack s, when it has one machine with a data disk.
func (s suite) objectsOfBox() []string {
	objects := []string{"record s", "network s-network", "domain " + s.domain("s-box"), "volume s-base-0", "volume s-box-volume", "volume s-box-disk-data"}
	if s.Cloud {
		return objects
	}
	return append(objects, "volume s-box-cloudinit-disk", "volume s-box-console")
}

// seen returns the part of a machine's observed state that every provider reports.
func (s suite) seen(rec *record.Record, m provider.Machine) provider.Observed {
	s.T.Helper()
	seen := s.Observe(rec).Machines[m.UUID]
	return provider.Observed{State: seen.State, Disk: seen.Disk, ForeignDisk: seen.ForeignDisk, Disks: seen.Disks}
}

func (s suite) lifecycle() {
	ctx, source := s.T.Context(), Stack("s", One("box", withData))
	job := s.Up(source)
	s.WantChanges(job, "create s-network", "create s-base-0", "create s-box")
	s.WantObjects(s.objectsOfBox()...)
	s.WantChanges(s.Plan(source))

	m := job.Machine(0)
	progress := record.Progress{
		Address: netip.MustParseAddr("10.1.2.3"), Failed: "<b> & \"c\"\x1b[0m\n]]>", RebootFrom: "boot", Ready: true,
	}
	s.Must(s.Mark(ctx, m.Machine, progress))
	s.Build(m)
	check.Equal(s.T, "the machine, built again", s.seen(job.Record, m), provider.Observed{
		State: provider.State{Power: provider.Running, CPUs: 1, Memory: 32 << 20, Progress: progress},
		Disk:  10 << 30, Disks: map[string]int64{"data": 1 << 30},
	})
	address, err := s.FindAddress(ctx, m.Machine)
	s.Must(err)
	if s.Cloud {
		check.Equal(s.T, "the address of its port", address, m.NICs[0].Address)
	} else {
		check.Equal(s.T, "the address of a machine with no system", address, netip.Addr{})
	}
	_, err = s.Console(ctx, m.Machine)
	s.Must(err)
	if s.Cloud {
		check.Equal(s.T, "a request to shut down", s.Shutdown(ctx, m.Machine), provider.ErrNoPowerButton)
	} else {
		s.Twice(func(ctx context.Context) error { return s.Shutdown(ctx, m.Machine) })
	}

	s.Down("s")
	s.WantObjects()
	check.Equal(s.T, "a removed machine", s.State(m), provider.State{Power: provider.Absent})
	log, err := s.Console(ctx, m.Machine)
	s.Must(err)
	check.Equal(s.T, "its console", log, nil)
	check.Permanent(s.T, s.Mark(ctx, m.Machine, progress), "")
}

func (s suite) resize() {
	job := s.Up(Stack("s", One("box")))
	before := s.seen(job.Record, job.Machine(0))
	larger := Stack("s", One("box", func(s *stack.Settings) { s.CPUs, s.Memory, s.Disk, s.Autostart = 2, 48<<20, 11<<30, true }))
	job = s.Plan(larger)
	s.WantChanges(job, "restart s-box")
	m, want := job.Machine(0), before

	s.Build(m)
	want.Autostart = m.Profile.Hardware.Autostart
	check.Equal(s.T, "a running machine", s.seen(job.Record, m), want)

	s.setPower(m.UUID, provider.Paused)
	check.Equal(s.T, "its power", s.State(m).Power, provider.Paused)
	s.Build(m)
	want.Progress.Ready = false
	check.Equal(s.T, "a paused machine", s.seen(job.Record, m), want)

	s.setPower(m.UUID, provider.Stopped)
	s.Must(s.Shutdown(s.T.Context(), m.Machine))
	s.WantChanges(s.Plan(larger), "start s-box")
	s.Build(m)
	want.CPUs, want.Memory, want.Disk = 2, 48<<20, 11<<30
	check.Equal(s.T, "a stopped machine", s.seen(job.Record, m), want)
}

func (s suite) halfDeleted() {
	ctx, source := s.T.Context(), Stack("s", One("box", withData))
	m := s.Up(source).Machine(0)

	s.setPower(m.UUID, provider.Absent)
	again := s.Up(source)
	s.WantChanges(again, "create s-box")
	check.Equal(s.T, "the machine on its old volumes", again.Machine(0).UUID, m.UUID)

	if s.Cloud { // Cinder cannot delete an attached volume.
		s.Must(s.Remove(ctx, again.Record, again.Machine(0).Machine))
		again = s.Up(source)
		s.WantChanges(again, "create s-box")
	} else {
		for _, v := range m.Volumes() {
			s.Must(s.RemoveVolume(ctx, v))
		}
		check.Permanent(s.T, s.EnsureVolumes(ctx, m), "volume s-box-volume is gone")
		again = s.Up(source)
		s.WantChanges(again, "replace s-box")
	}
	s.WantObjects(s.objectsOfBox()...)

	// A removal that timed out may still arrive after the replacement was created.
	s.Must(s.Remove(ctx, m.Record, m.Machine))
	s.WantObjects(s.objectsOfBox()...)

	s.setPower(again.Machine(0).UUID, provider.Absent)
	s.Down("s")
	s.WantObjects()
}

func (s suite) foreignVolume() {
	ctx, theirs := s.T.Context(), record.Volume{Pool: Pool, Name: "s-box-volume"}
	blank := func(s *stack.Settings) { s.Image = stack.Image{None: true} }
	for _, source := range []*stack.Stack{Stack("s", One("box")), Stack("s", One("box", blank))} {
		m := s.Prepare(source).Machine(0)
		s.Must(s.Upload(ctx, theirs, bytes.NewReader(make([]byte, 4096)), 4096))

		const refusal = "volume s-box-volume exists, and is not this stack's"
		_, err := s.TryPlan(source)
		check.Permanent(s.T, err, refusal)
		check.Permanent(s.T, s.EnsureVolumes(ctx, m), refusal)
		s.Must(s.Remove(ctx, m.Record, m.Machine))
		s.Down("s")
		_, err = s.TryPlan(source)
		check.Permanent(s.T, err, refusal)

		s.WantObjects("volume s-box-volume")
		check.Equal(s.T, "their volume", s.formatAndSize(theirs), provider.Image{Format: "raw", Size: 4096})
		s.Must(s.RemoveVolume(ctx, theirs))
	}
}

func (s suite) foreignDomainAndNetwork() {
	ctx, source := s.T.Context(), Stack("s", One("box", withData))
	ours := s.Plan(source)
	theirs := s.Up(source)
	before := s.Observe(theirs.Record).Machines

	// Without its record, the existing stack looks like someone else's.
	s.Must(s.Forget(ctx, "s"))
	_, err := s.TryPlan(source)
	for _, object := range []string{"domain " + s.domain("s-box"), "network s-network", "volume s-base-0", "volume s-box-disk-data"} {
		check.Permanent(s.T, err, object+" exists, and is not this stack's")
	}
	m, network := ours.Machine(0), &ours.Record.Networks[0]
	check.Permanent(s.T, s.EnsureNetwork(ctx, ours.Record, network), "network s-network exists")
	check.Permanent(s.T, s.EnsureVolumes(ctx, m), s.domain("s-box")+" exists")
	check.Permanent(s.T, s.EnsureSeed(ctx, m, []provider.File{{Name: "user-data"}}), s.domain("s-box")+" exists")
	check.Permanent(s.T, s.EnsureDomain(ctx, m), s.domain("s-box")+" exists")
	s.Must(s.Remove(ctx, ours.Record, m.Machine))
	s.Must(s.RemoveNetwork(ctx, network))

	s.Must(s.Save(ctx, theirs.Record, theirs.Actual.Secret))
	s.WantObjects(s.objectsOfBox()...)
	check.Equal(s.T, "their machine", s.Observe(theirs.Record).Machines, before)
}
