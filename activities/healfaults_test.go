package activities_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

// These tests are about faults outside the machine that has failed, and about commands that were interrupted.

func TestAPausedMachineIsNeverReplaced(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	pause := func() { s.host.SetPower(s.machine("db").UUID, provider.Paused) } // as in a full pool
	pause()
	s.before("Probe", func(context.Context) error { pause(); return errLost })
	s.watch(time.Hour, event{15 * time.Minute, func() { s.Around = nil }})
	s.wantLog("4m start shop-db", "10m start shop-db", "22m start shop-db")
	s.wantAllReady()
}

func TestAMachineThatCannotStartKeepsNoLaterGroupOff(t *testing.T) {
	s := newHealFixture(t, healed, "groups.web.count=1")
	s.turnOff("db", "web-0")
	s.before("PowerOn", func(ctx context.Context) error {
		if strings.HasSuffix(activity.GetInfo(ctx).WorkflowExecution.ID, "shop-db") {
			return errLost
		}
		return nil
	})
	s.watch(11 * time.Minute)
	s.wantLog("4m start shop-db shop-web-0", "10m start shop-db")
}

func TestWhenNoMachineAnswersTheNetworkIsBlamed(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true", "groups.web.count=1")
	s.dialErr = context.DeadlineExceeded
	s.watch(time.Hour)
	s.wantLog()
	s.wantReport("shop-db, shop-web-0: unknown: no machine of the stack answers")
}

func TestTheOldRecordOfAHostThatWasAwayDoesNotEndTheHealer(t *testing.T) {
	s := newHostsFixture(t)
	s.file += "heal: {}\n"
	s.up()
	s.cut("c")
	s.without = []string{"c"}
	s.up()
	s.mend("c")
	s.cut("a", "b")
	w := &watcher{t: t, harness: s.Harness}
	w.watch(time.Hour)
	check.Equal(t, "it has ended", w.ended, false)
	w.wantReport("a change needs more than half of the stack's 3 hosts")
}

func TestAMachineThatAnUnfinishedUpHasRenamedIsStarted(t *testing.T) {
	s := newHealFixture(t, healed)
	s.before("Claim", func(context.Context) error { return errLost })
	renamed := strings.NewReplacer("  web:", "  app:", "groups:", "moved: {web: app}\ngroups:").Replace(healed)
	if _, err := s.apply(workflows.UpName, s.Compile(renamed)); err == nil {
		t.Fatal("it succeeded")
	}
	s.Around = nil
	s.turnOff("app-0")
	s.watch(5 * time.Minute)
	s.wantLog("4m start shop-app-0")
	s.wantAllReady()
}

// halfReplaced returns a stack in which the healer has replaced web-0, and the new machine has not become ready.
func halfReplaced(t *testing.T) *healFixture {
	s := newHealFixture(t, healed, "heal.replace=true")
	s.hang("", "web-0")
	s.watch(11 * time.Minute)
	s.wantLog("4m restart shop-web-0", "10m replace shop-web-0")
	s.recover("web-0")
	return s
}

func TestAHalfReplacedMachineThatIsStoppedOnPurposeStaysOff(t *testing.T) {
	s := halfReplaced(t)
	check.Must(s.power(workflows.StopName, "web-0"))(t)
	s.watch(time.Hour)
	s.wantLog()
}

func TestReplaceRecreatesAHalfReplacedMachine(t *testing.T) {
	s := halfReplaced(t)
	half := s.machine("web-0").UUID
	s.Options.Replace = []string{"web-0"}
	check.Must(s.apply(workflows.ReplaceName, s.Compile(healed, "heal.replace=true")))(t)
	check.Equal(t, "it is the same machine", s.machine("web-0").UUID == half, false)
}

func TestNoFailedMachineReturnsToServiceHoweverManyFail(t *testing.T) {
	const count = 120 // more than an error lists
	s := newHealFixture(t, healed, fmt.Sprint("groups.web.count=", count))
	for i := range count {
		s.turnOff(fmt.Sprint("web-", i))
		s.hang("", fmt.Sprint("web-", i))
	}
	s.watch(5 * time.Minute)
	check.Equal(t, "the machines that are out of service", len(s.record().Heal.Repairing), count)
	check.Equal(t, "the machines that are held", s.status.State.Held, count)
	check.Equal(t, "the last one", s.status.State.Machines[count-1].Condition, heal.Failing)
	s.wantReport("95 more machines have failed")
}
