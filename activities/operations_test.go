package activities_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/workflows"
)

const trio = `
name: shop
libvirt: {uri: "qemu:///system"}
groups:
  web: {count: 3, image: disk.raw, guest: none, disks: {data: 1GiB}}
`

func (s fixture) mustApply(workflow string, set ...string) *plan.Plan {
	s.t.Helper()
	p, err := s.apply(workflow, s.Compile(trio, set...))
	if err != nil {
		s.t.Fatal(err)
	}
	return p
}

func TestARollAbandonedAfterAnyStepResumesAndReplacesNoMachineTwice(t *testing.T) {
	for n, more := int32(1), true; more; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			more = false
			s := newFixture(t)
			s.mustApply(workflows.UpName)
			objects, generations := s.host.Objects(), s.host.Generations()
			s.Options.Replace = []string{"web"}
			replaced := map[string]string{}
			s.interruptAfter(n, func() { _, _ = s.apply(workflows.ReplaceName, s.Compile(trio)) })
			for _, m := range s.record().Machines {
				if state, _ := s.host.Inspect(t.Context(), &m); m.Replaces != nil && state.Power != provider.Absent {
					replaced[m.Hostname] = m.UUID
				}
			}
			// After the roll has finished, running the command again would start a new roll.
			if more = s.record().Machines[0].Replaces != nil || maps.Equal(s.host.Generations(), generations); more {
				s.mustApply(workflows.ReplaceName)
			}
			s.wantObjects(objects)
			now := s.host.Generations()
			for _, m := range s.record().Machines {
				if first, ok := replaced[m.Hostname]; ok && first != m.UUID {
					t.Errorf("%s was replaced twice", m.Hostname)
				}
				if root, data := "volume "+m.Root, "volume "+m.Disks["data"]; now[root] == generations[root] || now[data] != generations[data] || m.Replaces != nil {
					t.Errorf("%s has the generations %v, and had %v", m.Hostname, now, generations)
				}
			}
		})
	}
}

func TestUpAndDownAfterAnAbandonedRoll(t *testing.T) {
	for _, next := range []string{workflows.UpName, workflows.DownName} {
		s := newFixture(t)
		s.mustApply(workflows.UpName)
		objects, last := s.host.Objects(), s.record().Machines[2].UUID
		s.Options.Replace = []string{"web"}
		s.before("EnsureDomain", func(context.Context) error { return errLost })
		if _, err := s.apply(workflows.ReplaceName, s.Compile(trio)); err == nil {
			t.Fatal("the roll went on")
		}
		s.Around, s.Options.Replace = nil, nil
		if next == workflows.DownName {
			s.must(next)
			s.wantObjects(nil)
			continue
		}
		if p := s.mustApply(next); len(p.Unconsented(nil)) > 0 || s.record().Machines[2].UUID != last {
			t.Errorf("up went on with the roll: %+v", p.Changes)
		}
		s.wantObjects(objects)
	}
}

func TestASnapshotIsRefusedOnceTheStackHasChangedShape(t *testing.T) {
	for set, want := range map[string]string{
		"groups.web.autostart=true":   "",
		"groups.web.count=4":          "shop-web-3 was added",
		"groups.web.count=2":          "shop-web-2 was removed",
		"groups.web.memory=2GiB":      "shop-web-0 had 1GiB, and now has 2GiB",
		"groups.web.disks.data=2GiB":  "shop-web-0 had disks.data 1GiB, and now has disks.data 2GiB",
		"groups.web.disks.more=1GiB":  "shop-web-0 now also has disks.more 1GiB",
		"groups.web.address_offset=9": "shop-web-0 was replaced",
	} {
		s := newFixture(t)
		s.mustApply(workflows.UpName)
		s.Options.Snapshot = "clean"
		if _, err := s.Run(workflows.SaveName, s.Compile(trio)); err != nil {
			t.Fatal(err)
		}
		changes := fmt.Sprint(s.mustApply(workflows.UpName, set).Changes)
		if warned := strings.Contains(changes, "snapshot clean can then no longer be restored"); warned != (want != "") {
			t.Errorf("%s: the plan is %s", set, changes)
		}
		var reverted sync.Map
		s.Around = func(ctx context.Context, attempt func() error) error {
			reverted.Store(activity.GetInfo(ctx).ActivityType.Name, true)
			return attempt()
		}
		_, err := s.Run(workflows.RestoreName, s.Compile(trio), s.consent(plan.Restore)...)
		if _, did := reverted.Load("Revert"); did != (want == "") || did != (err == nil) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: restored %t, with %v", set, did, err)
		}
	}
}

func TestASnapshotInBatchesHoldsEveryMachine(t *testing.T) {
	s := newFixture(t)
	s.mustApply(workflows.UpName, "groups.web.count=101")
	s.Options.Snapshot = "clean"
	if _, err := s.Run(workflows.SaveName, s.Compile(trio)); err != nil {
		t.Fatal(err)
	}
	for _, m := range s.record().Machines {
		saved, _ := s.host.Saved(t.Context(), &m)
		if state, _ := s.host.Inspect(t.Context(), &m); len(saved.Names) != 1 || state.Power != provider.Running {
			t.Errorf("%s is %s, with the snapshots %q", m.Hostname, state.Power, saved.Names)
		}
	}
}

func TestAnExpiryRemovesOnlyItsOwnStackAndOnlyWhenDue(t *testing.T) {
	s := newFixture(t)
	s.mustApply(workflows.UpName, "ttl=1ms")
	first := *s.Expiry
	expire := func() *workflows.Result {
		t.Helper()
		result, err := s.Send(workflows.DownName, first.Down)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	objects := s.host.Objects()

	s.mustApply(workflows.UpName, "ttl=1h")
	if later := expire().Expires; !later.Equal(s.Expiry.At) || time.Until(later) < 59*time.Minute {
		t.Errorf("the renewed stack expires at %v", later)
	}
	s.mustApply(workflows.UpName)
	if later := expire().Expires; !later.IsZero() || s.Expiry != nil {
		t.Errorf("with no ttl, it expires at %v", later)
	}
	s.wantObjects(objects)

	s.mustApply(workflows.UpName, "ttl=1ms")
	time.Sleep(2 * time.Millisecond)
	expire()
	s.wantObjects(nil)

	s.mustApply(workflows.UpName, "ttl=1ms")
	time.Sleep(2 * time.Millisecond)
	expire()
	s.wantObjects(objects)
	if s.must(workflows.DownName); s.Expiry != nil {
		t.Error("down left the timer")
	}
}
