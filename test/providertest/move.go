package providertest

import (
	"bytes"
	"context"
	"slices"
	"testing"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// Mover returns the driver as a provider.Mover.
func (s Runner) Mover() provider.Mover { return s.Driver.(provider.Mover) }

// Trip is a machine on one hypervisor, and a second hypervisor that is ready to receive it.
type Trip struct {
	Source, Target Runner
	From, To       provider.Placed
}

// NewTrip brings up a stack that has one machine. It gives the target the stack's networks, and its images under other names.
// All of it is removed when the test ends.
func NewTrip(source, target Runner, s *stack.Stack) Trip {
	source.T.Helper()
	return TripOf(source, target, source.Up(s).Record)
}

// TripOf is like NewTrip, for a stack that the source has already.
func TripOf(source, target Runner, from *record.Record) Trip {
	source.T.Helper()
	ctx, to := context.Background(), *from
	to.Bases, to.Folders = slices.Clone(from.Bases), nil
	for i, image := range from.Bases {
		base := &to.Bases[i]
		if base.Volume.Name += "-copy"; base.Parent != nil {
			base.Parent = new(*base.Parent)
			base.Parent.Volume.Name += "-copy"
		}
		source.T.Cleanup(func() { target.Must(target.RemoveImage(ctx, *base)) })
		source.Must(source.Mover().CopyImage(ctx, image, target.Driver, *base, func(int64, int64) {}))
	}
	for i := range to.Networks {
		source.T.Cleanup(func() { target.Must(target.RemoveNetwork(ctx, &to.Networks[i])) })
		target.Must(target.EnsureNetwork(ctx, &to, &to.Networks[i]))
	}
	m := &from.Machines[0]
	source.T.Cleanup(func() {
		target.Must(target.Remove(ctx, &to, m))
		source.Must(source.Remove(ctx, from, m))
	})
	return Trip{source, target, provider.Placed{Machine: m, Record: from}, provider.Placed{Machine: m, Record: &to}}
}

// Back returns the trip in the other direction.
func (t Trip) Back() Trip { return Trip{t.Target, t.Source, t.To, t.From} }

// MoveTo calls Mover.MoveTo.
func (t Trip) MoveTo(ctx context.Context, live bool) error {
	return t.Source.Mover().MoveTo(ctx, t.Target.Driver, provider.Move{From: t.From, To: t.To, Live: live, Report: func(int64, int64) {}})
}

// Arrived asks the target.
func (t Trip) Arrived() bool {
	t.Target.T.Helper()
	return check.Must(t.Target.Mover().Arrived(context.Background(), t.To.Machine))(t.Target.T)
}

// Settle removes the copy that is not the true one, and ends the move on the other. It returns the trip that starts where the machine is.
func (t Trip) Settle() Trip {
	t.Source.T.Helper()
	if t.Arrived() {
		t = t.Back()
	}
	t.Target.Twice(func(ctx context.Context) error { return t.Target.Remove(ctx, t.To.Record, t.To.Machine) })
	t.Source.Twice(func(ctx context.Context) error { return t.Source.Mover().EndMove(ctx, t.From.Machine) })
	return t
}

// Finish moves the machine, checks that the source has nothing left of it, and returns the trip back.
func (t Trip) Finish(live bool) Trip {
	t.Source.T.Helper()
	t.Source.Twice(func(ctx context.Context) error { return t.MoveTo(ctx, live) })
	if !t.Arrived() {
		t.Source.T.Fatal("the machine has not arrived")
	}
	back := t.Settle()
	check.Equal(t.Source.T, "arrived, after the move has ended", t.Arrived(), true)
	back.WantOneCopy()
	return back
}

// WantOneCopy fails the test unless the source has all of the machine, and the target has none of it.
func (t Trip) WantOneCopy() {
	t.Source.T.Helper()
	here, there := t.Source.Observe(nil), t.Target.Observe(nil)
	check.Equal(t.Source.T, "the domain on each host", []string{here.Domains[t.From.Domain], there.Domains[t.To.Domain]}, []string{t.From.UUID, ""})
	for _, v := range t.From.Volumes() {
		check.Equal(t.Source.T, "volume "+v.Name+" on each host", []bool{here.Has(v), there.Has(v)}, []bool{true, false})
	}
}

// State inspects the machine on the source.
func (t Trip) State() provider.State {
	return t.Source.State(provider.Machine{Machine: t.From.Machine})
}

// RunMoves runs the contract tests of provider.Mover. open returns two hypervisors, each with only an empty Pool.
func RunMoves(t *testing.T, open func(*testing.T) (source, target Subject)) {
	for _, c := range []struct {
		name string
		run  func(Trip)
	}{
		{"a running machine", Trip.running},
		{"a paused machine", Trip.paused},
		{"a stopped machine with snapshots", Trip.stopped},
		{"a refused move changes nothing", Trip.refused},
		{"images", Trip.images},
	} {
		t.Run(c.name, func(t *testing.T) {
			a, b := open(t)
			source, target := Runner{Store: a.Store, Driver: a.Driver, T: t}, Runner{Store: b.Store, Driver: b.Driver, T: t}
			t.Cleanup(func() {
				source.WantObjects()
				target.WantObjects()
			})
			c.run(NewTrip(source, target, Stack("s", One("box", withData, func(s *stack.Settings) { s.Autostart = true }))))
		})
	}
}

func (t Trip) running() {
	test, ctx := t.Source.T, t.Source.T.Context()
	t.Source.Must(t.Source.Mark(ctx, t.From.Machine, record.Progress{Ready: true, Failed: "<a> & 'b'"}))
	before := t.State()
	check.Equal(test, "arrived, before the move", t.Arrived(), false)

	var done, total int64
	t.Source.Must(t.Source.Mover().MoveTo(ctx, t.Target.Driver, provider.Move{From: t.From, To: t.To, Live: true, Report: func(d, t int64) { done, total = d, t }}))
	check.Equal(test, "the last report says that all was sent", done > 0 && done == total, true)
	check.Equal(test, "it still runs on the old host", t.State().Power == provider.Running, false)
	back := t.Finish(true)
	check.Equal(test, "the machine", back.State(), before)
	seen := t.Target.Observe(t.To.Record).Machines[t.To.UUID]
	check.Equal(test, "its disks", []int64{seen.Disk, seen.Disks["data"]}, []int64{10 << 30, 1 << 30})

	t.Target.Must(t.Target.PowerOff(ctx, t.To.Machine))
	t.Target.Must(t.Target.Driver.(provider.PowerSwitch).PowerOn(ctx, t.To.Machine, 0))
	check.Equal(test, "after a new start, and the move back", back.Finish(true).State().Power, provider.Running)
}

func (t Trip) paused() {
	t.Source.Must(t.Source.Driver.(provider.Snapshots).Pause(t.Source.T.Context(), t.From.Machine))
	check.Equal(t.Source.T, "its power", t.Finish(true).State().Power, provider.Paused)
}

func (t Trip) stopped() {
	test, ctx := t.Source.T, t.Source.T.Context()
	for _, name := range []string{"b", "a"} {
		t.Source.Must(t.Source.Driver.(provider.Snapshots).TakeSnapshot(ctx, t.From.Machine, name))
	}
	t.Source.Must(t.Source.PowerOff(ctx, t.From.Machine))
	before := t.State()
	back := t.Finish(false)
	check.Equal(test, "the machine", back.State(), before)

	snapshots := t.Target.Driver.(provider.Snapshots)
	check.Equal(test, "its snapshots", slices.Sorted(slices.Values(check.Must(snapshots.Saved(ctx, t.To.Machine))(test).Names)), []string{"a", "b"})
	t.Target.Must(snapshots.Revert(ctx, t.To.Machine, "b"))
	t.Target.Must(snapshots.Resume(ctx, t.To.Machine))
	t.Target.Must(snapshots.DropSnapshot(ctx, t.To.Machine, "a"))
	check.Equal(test, "after a restore", back.State().Power, provider.Running)
}

func (t Trip) refused() {
	test, ctx := t.Source.T, t.Source.T.Context()
	before := t.State()
	check.Permanent(test, t.MoveTo(ctx, false), "")
	check.Equal(test, "a running machine that was expected to be off", t.Settle().State(), before)
	t.WantOneCopy()

	t.Target.Must(t.Target.RemoveImage(ctx, t.To.Record.Bases[0]))
	check.Equal(test, "a target without the image is refused", t.MoveTo(ctx, true) != nil, true)
	check.Equal(test, "the machine", t.Settle().State(), before)
	t.WantOneCopy()
}

func (t Trip) images() {
	test, ctx := t.Source.T, t.Source.T.Context()
	image, copied := t.From.Record.Bases[0], t.To.Record.Bases[0]
	want := check.Must(t.Source.Mover().ImageDigest(ctx, image))(test)
	check.Equal(test, "the copy's digest", check.Must(t.Target.Mover().ImageDigest(ctx, copied))(test), want)

	other := make([]byte, ImageSize)
	other[ImageSize-1] = 1
	t.Target.Must(t.Target.Upload(ctx, copied.Volume, bytes.NewReader(other), ImageSize))
	check.Equal(test, "other content has the same digest", check.Must(t.Target.Mover().ImageDigest(ctx, copied))(test) == want, false)

	t.Source.Must(t.Source.Mover().CopyImage(ctx, image, t.Target.Driver, copied, func(int64, int64) {}))
	check.Equal(test, "the digest after a new copy", check.Must(t.Target.Mover().ImageDigest(ctx, copied))(test), want)
}
