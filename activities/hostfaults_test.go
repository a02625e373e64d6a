package activities_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

// dieAt runs a command whose engine is gone from the first activity with that name on.
func (s *hostsFixture) dieAt(name string, command func()) {
	dead := false
	s.Around = func(ctx context.Context, attempt func() error) error {
		kind := activity.GetInfo(ctx).ActivityType.Name
		if dead = dead || kind == name; dead && kind != "Unlock" {
			return temporal.NewNonRetryableApplicationError("the engine is gone", activities.LockLost, nil)
		}
		return attempt()
	}
	command()
	s.Around = nil
	if !dead {
		s.t.Fatalf("no activity %s", name)
	}
}

func (s *hostsFixture) stoppedMoveToALostHost() {
	s.up()
	s.mustCommand(workflows.StopName, "a", plan.Options{Machines: []string{"db"}, Force: true})
	s.dieAt("Move", func() { _ = s.move("db", "c") })
	s.cut("c")
	s.names, s.without = []string{"a", "b"}, []string{"c"}
}

func (s *hostsFixture) mustCommand(workflow, through string, options plan.Options) {
	s.t.Helper()
	_, _, err := s.command(workflow, through, options)
	check.NoError(s.t, err)
}

func TestAMachineThatWasMovingToALostHostKeepsItsDisks(t *testing.T) {
	s := newHostsFixture(t)
	s.stoppedMoveToALostHost()
	before := s.hosts.Host("a").Generations()["volume shop-db-volume"]
	s.up()
	check.Equal(t, "the power", s.state("db").Power, provider.Running)
	check.Equal(t, "the root disk", s.hosts.Host("a").Generations()["volume shop-db-volume"], before)
}

func TestAMachineThatIsMadeAgainGetsNoHalfCopiedDisk(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.dieAt("Move", func() { _ = s.move("db", "c") })
	disk := record.Volume{Pool: "default", Name: "shop-db-disk-data"}
	check.NoError(t, s.hosts.Host("c").Upload(t.Context(), disk, strings.NewReader("half"), 4))
	half := s.hosts.Host("c").Generations()["volume "+disk.Name]
	s.cut("a")
	s.names, s.without = []string{"c", "b"}, []string{"a"}
	s.up("groups.db.host=c")
	check.Equal(t, "it has a new disk", s.hosts.Host("c").Generations()["volume "+disk.Name] > half, true)
}

func TestDownRemovesAMachineThatWasMovingToALostHost(t *testing.T) {
	s := newHostsFixture(t)
	s.stoppedMoveToALostHost()
	check.Must(s.try(workflows.DownName))(t)
	s.wantEmpty("a", "b")
}

func TestTheOldRecordOfAForgottenHostDoesNotWin(t *testing.T) {
	s := newHostsFixture(t)
	s.names = []string{"a", "c"}
	s.up()
	s.cut("c")
	s.names, s.without = []string{"a"}, []string{"c"}
	s.up()
	_, _, err := s.command(workflows.DrainName, "a", plan.Options{From: "c"})
	check.NoError(t, err)
	s.without = nil
	s.up("groups.cache={}")
	uuid := s.record().Machine("shop-cache").UUID
	s.mend("c")
	s.names = []string{"a", "c"}
	s.up("groups.cache={}")
	check.Equal(t, "cache", s.record().Machine("shop-cache").UUID, uuid)
}

func TestAHostThatHasLeftHasNoVote(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.cut("c")
	s.names, s.without = []string{"b"}, nil
	_, err := s.try(workflows.UpName)
	s.wantFailure(err, "host c is out of reach")
	s.mend("c")
	s.cut("b")
	s.names = []string{"a", "b", "c"}
	_, err = s.try(workflows.UpName)
	s.wantFailure(err, "more than half")
	check.Equal(t, "the domains of a", s.objects("a", "domain"), nil)
}

// bakes lets builders finish with no guest, and counts them.
func (s *hostsFixture) bakes() *atomic.Int32 {
	count := new(atomic.Int32)
	s.CleanGuest = func(ctx context.Context, hostname string) error {
		count.Add(1)
		for _, name := range []string{"a", "b", "c"} { // The builders have the same name. Marking another one early does no harm.
			host := s.hosts.Host(name)
			if rec, _, _ := host.Load(ctx, strings.TrimSuffix(hostname, "-"+plan.BuilderGroup)); rec != nil {
				_ = host.Mark(ctx, &rec.Machines[0], record.Progress{Cleaned: true})
			}
		}
		return nil
	}
	return count
}

func TestAReplacementBakesAndThenMoves(t *testing.T) {
	s := newHostsFixture(t)
	s.bakes()
	s.up()
	s.Options.Replace = []string{"db"}
	check.Must(s.try(workflows.ReplaceName, "groups.db.bake={packages: [git]}", "groups.db.host=b"))(t)
	s.wantMachines("web-2", "db web-0", "web-1")
}

func TestAReplacementBakesOnAHostThatLeaves(t *testing.T) {
	s := newHostsFixture(t)
	s.bakes()
	s.up()
	s.Options.Replace, s.names = []string{"db"}, []string{"b", "c"}
	check.Must(s.try(workflows.ReplaceName, "groups.db.bake={packages: [git]}"))(t)
	s.wantMachines("", "db web-0", "web-1 web-2")
}

func TestMachinesOnBorrowedImagesMove(t *testing.T) {
	s := newHostsFixture(t)
	s.bakes()
	s.file = strings.Replace(farm, "image: disk.raw", "image: {existing: gold}", 1)
	for _, h := range s.names {
		check.NoError(t, s.hosts.Host(h).Upload(t.Context(), record.Volume{Pool: "default", Name: "gold"}, strings.NewReader("gold"), 4))
	}
	set := "groups.db.bake={packages: [git]}"
	check.Must(s.try(workflows.UpName, set))(t)
	check.NoError(t, s.move("db", "b"))
	check.NoError(t, s.move("web-2", "b"))
	check.Must(s.try(workflows.UpName, set))(t)
	check.Must(s.try(workflows.DownName, set))(t)
	check.Equal(t, "the volumes of c", s.objects("c", "volume"), []string{"gold"})
}

func TestARollFromALostHostFinishes(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.Options.Replace, s.names = []string{"web-1"}, []string{"a", "b"}
	s.dieAt("Retire", func() { _, _ = s.try(workflows.ReplaceName) })
	s.cut("c")
	s.without = []string{"c"}
	check.Must(s.try(workflows.ReplaceName))(t)
	s.wantMachines("db web-2", "web-0 web-1", "web-1")
}

// The old copy of a finished move is on a host that dies before the run's end.
func TestAMachineMovesBackToAHostWithItsOldCopy(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.dieAt("RemoveOldCopy", func() { _ = s.move("db", "c") })
	s.cut("a")
	s.mustCommand(workflows.MoveName, "b", plan.Options{Machines: []string{"db"}, To: "b"})
	s.mend("a")
	s.mustCommand(workflows.MoveName, "b", plan.Options{Machines: []string{"db"}, To: "a"})
	s.wantMachines("db web-2", "web-0", "web-1")
	check.Equal(t, "power", s.state("db").Power, provider.Running)
}

// Claim has written the record, and its reply is lost.
func TestARetriedClaimNeedsNoNewConsent(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.hosts.Host("a").SetPower(s.record().Machine("shop-db").UUID, provider.Stopped)
	s.Options.Replace = []string{"db"}
	stack := s.compile("groups.db.host=b")
	s.Around = func(ctx context.Context, attempt func() error) error {
		err := attempt()
		if info := activity.GetInfo(ctx); err == nil && info.ActivityType.Name == "Claim" && info.Attempt == 1 {
			return errors.New("the reply is lost")
		}
		return err
	}
	_, _, err := s.agree(workflows.ReplaceName, stack)
	check.NoError(t, err)
}

// A worker that takes over after `drain c --without c` has saved the record must be able to unlock.
func TestAWorkerUnlocksAfterAHostIsForgotten(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.cut("c")
	s.names, s.without = []string{"a", "b"}, []string{"c"}
	s.up()
	_, _, err := s.command(workflows.DrainName, "a", plan.Options{From: "c"})
	check.NoError(t, err)
	check.NoError(t, s.open().Store.Release(t.Context(), "shop", "any"))
}

// The same `down`, after it was killed just after it had deleted the record.
func TestDownWithoutAHostCanBeRepeated(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.cut("c")
	s.names, s.without = []string{"a", "b"}, []string{"c"}
	check.Must(s.try(workflows.DownName))(t)
	check.Must(s.try(workflows.DownName))(t)
}

// A replacement that also moves, killed before the old machine is removed.
func TestARollThatAlsoMovesIsResumed(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.Options.Replace = []string{"db"}
	s.dieAt("Retire", func() { _, _ = s.try(workflows.ReplaceName, "groups.db.host=b") })
	check.Must(s.try(workflows.ReplaceName, "groups.db.host=b"))(t)
	s.wantMachines("web-2", "db web-0", "web-1")
}

// b and c are off, so the user works with --without. Then a is off while b and c get an `up` that changes nothing.
func TestALeftoverLeavesTheDiskThatTheStackStillUses(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	disk := "volume shop-db-disk-data"
	before := s.hosts.Host("a").Generations()[disk]
	s.cut("b", "c")
	s.without, s.Options.Replace = []string{"b", "c"}, []string{"db"}
	check.Must(s.try(workflows.ReplaceName))(t)
	s.mend("b", "c")
	s.cut("a")
	s.without, s.Options = nil, plan.Options{}
	_, err := s.try(workflows.UpName)
	s.wantFailure(err, "host a is out of reach")
	s.mend("a")
	s.up()
	check.Equal(t, "the data disk", s.hosts.Host("a").Generations()[disk], before)
}

// One host refuses the login.
func TestAHostThatRefusesTheLoginIsOutOfReach(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.hosts.Host("c").SetGate(func() error { return fault.Permanent("ssh to c: Host key verification failed") })
	_, _, err := s.open().Store.Load(t.Context(), "shop")
	check.NoError(t, err)
}

func TestDownNamesAHostThatCameBackDuringTheRun(t *testing.T) {
	s := newHostsFixture(t)
	s.up()
	s.cut("c")
	s.Around = func(ctx context.Context, attempt func() error) error {
		if activity.GetInfo(ctx).ActivityType.Name == "Forget" {
			s.mend("c")
			time.Sleep(2 * time.Second) // The run probes a missing host once a second.
		}
		return attempt()
	}
	_, err := s.try(workflows.DownName)
	s.wantFailure(err, "is still on host c")
	s.Around = nil
	check.Must(s.try(workflows.DownName))(t)
	s.wantEmpty("a", "b", "c")
}
