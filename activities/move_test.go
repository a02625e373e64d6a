package activities_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

func TestMoveAndDrain(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	started := s.hosts.Host("a").Generations()["domain shop-db-domain"]
	result, asked, err := s.command(workflows.MoveName, "c", plan.Options{Machines: []string{"db"}, To: "b"})
	check.NoError(t, err)
	check.Equal(t, "it asked", asked, false)
	check.Equal(t, "the change", result.Changes[0].Reasons, []string{"a -> b"})
	s.wantMachines("web-2", "db web-0", "web-1")
	check.Equal(t, "its boot", s.hosts.Host("b").Generations()["domain shop-db-domain"], started)
	check.Equal(t, "the volumes of b", s.objects("b", "volume")[:4], []string{"base-0", "db-cloudinit-disk", "db-console", "db-disk-data"})
	check.Equal(t, "the changes of the next up", len(s.up().Changes), 0)

	_, _, err = s.command(workflows.StopName, "a", plan.Options{Machines: []string{"web-0"}, Force: true})
	check.NoError(t, err)
	_, _, err = s.command(workflows.DrainName, "a", plan.Options{From: "b"})
	check.NoError(t, err)
	s.wantMachines("db web-2", "", "web-0 web-1")
	check.Equal(t, "what the drained host has", s.hosts.Host("b").Objects(), []string{"record shop"})
	check.Equal(t, "the machine that was stopped", s.state("web-0").Power, provider.Stopped)

	s.up("groups.db.host=b")
	s.wantMachines("web-2", "db", "web-0 web-1")
	s.wantFailure(s.move("db", "x"), `has no host "x"`, "a, b, c")
}

func TestAMachineWithSnapshotsMovesStoppedAfterAYes(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.mustCommand(workflows.SaveName, "a", plan.Options{Snapshot: "good"})
	started := s.hosts.Host("a").Generations()["domain shop-db-domain"]
	result, asked, err := s.command(workflows.MoveName, "a", plan.Options{Machines: []string{"db"}, To: "b"})
	check.NoError(t, err)
	check.Equal(t, "it asked", asked, true)
	check.Equal(t, "the change", result.Changes[0].Reasons, []string{"a -> b", "it is shut down for the move, because it has snapshots"})
	check.Equal(t, "it has booted again", s.hosts.Host("b").Generations()["domain shop-db-domain"] != started, true)
	check.Equal(t, "it is ready", s.state("db").Progress.Ready, true)
	s.mustCommand(workflows.RestoreName, "c", plan.Options{Snapshot: "good"})

	s.dieAt("PowerOn", func() { _, _, _ = s.command(workflows.DrainName, "a", plan.Options{From: "c"}) })
	s.mustCommand(workflows.DrainName, "a", plan.Options{From: "c"})
	check.Equal(t, "the power after a drain that was interrupted", s.state("web-1").Power, provider.Running)
}

func TestAMoveChecksTheBaseOnTheNewHost(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	target, base := s.hosts.Host("b"), record.Volume{Pool: "default", Name: "shop-base-0"}
	check.NoError(t, target.Upload(t.Context(), base, strings.NewReader("other"), 5))
	// The cache can be fooled, as by a program that keeps a file's time.
	entry := check.Must(target.CachedImages(t.Context()))(t)[0]
	entry.Version = check.Must(target.DescribeImages(t.Context(), entry.Base()))(t)[base].Version
	check.NoError(t, target.SaveCachedImage(t.Context(), entry))

	s.wantFailure(s.move("db", "b"), "b/default/shop-base-0 has other content")
	s.wantMachines("db web-2", "web-0", "web-1")
	check.Equal(t, "the destination", s.record().Machine("shop-db").Destination, nil)
}

func TestAReplacementKeepsItsDiskOnTheWayToAnotherHost(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.Options.Replace, s.names = []string{"db", "web-2"}, []string{"b", "c"}
	check.Must(s.try(workflows.ReplaceName))(t)
	s.wantEmpty("a")
	s.wantMachines("", "db web-0", "web-1 web-2")
	check.Equal(t, "it is ready", s.state("db").Progress.Ready, true)
}

// Every call that a command makes is, in turn, the first that fails. From then on the run can do nothing, as if its engine were gone.
func TestEachCommandFinishesAfterAnInterruptionAtAnyCall(t *testing.T) {
	up := func(s *hostsFixture) error { _, err := s.try(workflows.UpName); return err }
	for name, c := range map[string]struct {
		prepare  bool
		command  func(*hostsFixture) error
		machines []string
	}{
		"up":   {false, up, []string{"db", "web", ""}},
		"move": {true, func(s *hostsFixture) error { return s.move("db", "c") }, []string{"", "web", "db"}},
		"remove a host": {true, func(s *hostsFixture) error {
			s.names = []string{"b", "c"}
			return up(s)
		}, []string{"", "web", "db"}},
		"down": {true, func(s *hostsFixture) error { _, err := s.try(workflows.DownName); return err }, []string{"", "", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The hosts are called side by side, so most calls in a row are of one kind.
			for limit, interrupted := int32(0), true; interrupted; limit += 3 {
				s := newHostsFixture(t)
				s.file = strings.Replace(farm, "{count: 3}", "{}", 1)
				if c.prepare {
					s.up()
				}
				interrupted = s.interrupt(limit, c.command)
				if err := c.command(s); err != nil {
					t.Fatalf("after %d calls: %v", limit, err)
				}
				if s.wantMachines(c.machines...); name == "down" {
					s.wantEmpty("a", "b", "c")
				} else {
					rec := s.record()
					check.Equal(t, "the state", fmt.Sprint(s.state("db").Power, len(rec.Leftovers), len(rec.Bases)), "running0 2")
				}
				if name == "remove a host" {
					s.wantEmpty("a")
				}
				if t.Failed() {
					t.Fatalf("that was after %d calls", limit)
				}
			}
		})
	}
}

func TestAStackWithGatewaysIsFinishedAfterAnInterruption(t *testing.T) {
	t.Parallel()
	const file = "name: shop\nnetwork: {cidr: 10.1.0.0/24}\ndefaults: {image: disk.raw, wait: started}\ngroups: {db: {}}\n"
	run := func(workflow string) func(*hostsFixture) error {
		return func(s *hostsFixture) error {
			_, err := s.try(workflow, "libvirt.gateway.image="+filepath.Join(s.Dir, "disk.raw"))
			return err
		}
	}
	for limit, interrupted := int32(0), true; interrupted; limit += 7 {
		s := newHostsFixture(t)
		s.file = file
		interrupted = s.interrupt(limit, run(workflows.UpName))
		check.NoError(t, run(workflows.UpName)(s))
		s.wantMachines("db drover-gateway-a", "drover-gateway-b", "drover-gateway-c")
		interrupted = s.interrupt(limit, run(workflows.DownName)) || interrupted
		check.NoError(t, run(workflows.DownName)(s))
		if s.wantEmpty("a", "b", "c"); t.Failed() {
			t.Fatalf("that was after %d calls", limit)
		}
	}
}

// interrupt lets a command make some calls, and reports whether it wanted more. Afterwards its locks have expired.
func (s *hostsFixture) interrupt(calls int32, command func(*hostsFixture) error) bool {
	var made atomic.Int32
	hosts := []string{"a", "b", "c"}
	for _, name := range hosts {
		s.hosts.Host(name).SetGate(func() error {
			if made.Add(1) > calls {
				return fault.Permanent("the engine is gone")
			}
			return nil
		})
	}
	s.Around = func(_ context.Context, attempt func() error) error {
		if made.Load() > calls {
			return temporal.NewNonRetryableApplicationError("the engine is gone", activities.LockLost, nil)
		}
		return attempt()
	}
	_ = command(s) // It may succeed although a late call has failed.
	s.Around = nil
	s.mend(hosts...)
	for _, name := range hosts {
		for _, lock := range []string{"shop", record.HostLock} {
			if lease := check.Must(s.hosts.Host(name).Lease(s.t.Context(), lock))(s.t); lease != nil {
				check.NoError(s.t, s.hosts.Host(name).Release(s.t.Context(), lock, lease.ID))
			}
		}
	}
	return made.Load() > calls
}
