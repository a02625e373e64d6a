package activities_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

// power runs Stop, Start or Restart as its command does: with only the stack's name and hypervisor.
func (s fixture) power(workflow string, machines ...string) (*workflows.Result, error) {
	return s.Send(workflow, activities.Request{
		Consent: s.consent(plan.Restart), Options: plan.Options{Machines: machines, OnlyStart: workflow != workflows.StopName},
		Stack: &spec.Stack{Version: spec.Version, Name: "shop", Target: spec.Target{URI: "qemu:///system"}, Sealed: seal.NewBox()},
	})
}

func (s fixture) wantAllReady() {
	s.t.Helper()
	for _, m := range s.record().Machines {
		if state := check.Must(s.host.Inspect(s.t.Context(), &m))(s.t); state.Power != provider.Running || !state.Progress.Ready || state.Progress.Stopped != "" {
			s.t.Errorf("%s is %+v", m.Hostname, state)
		}
	}
}

func TestARestartAbandonedAfterAnyStepIsFinishedByTheSameCommand(t *testing.T) {
	for n, more := int32(1), true; more; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			more = false
			s := newFixture(t)
			s.must(workflows.UpName)
			before := s.host.Generations()
			s.interruptAfter(n, func() {
				_, err := s.power(workflows.RestartName)
				more = err != nil
			})
			check.Must(s.power(workflows.RestartName))(t)
			s.wantAllReady()
			for object, generation := range s.host.Generations() {
				check.Equal(t, object+" has changed", generation != before[object], strings.HasPrefix(object, "domain "))
			}
		})
	}
}

func TestUpStartsAMachineThatWasStoppedOnPurpose(t *testing.T) {
	s := newFixture(t)
	s.must(workflows.UpName)
	check.Must(s.power(workflows.StopName, "web-1"))(t)
	state := check.Must(s.host.Inspect(t.Context(), s.record().Machine("shop-web-1")))(t)
	check.Equal(t, "it is marked", state.Progress.Stopped != "", true)
	check.Equal(t, "the machines to start", len(s.must(workflows.UpName).Changes), 1)
	s.wantAllReady()
}

func TestAStackWithNoRecordedSettingsStarts(t *testing.T) {
	s := newFixture(t)
	s.must(workflows.UpName)
	rec, secret, _ := s.host.Load(t.Context(), "shop")
	rec.Checks = record.Checks{}
	check.NoError(t, s.host.Save(t.Context(), rec, secret))
	check.Must(s.power(workflows.StopName))(t)
	result := check.Must(s.power(workflows.StartName))(t)
	check.Equal(t, "it warns that no probe is run", strings.Contains(fmt.Sprint(result.Warnings), "no probe is run"), true)
	s.wantAllReady()
}

func TestStartRenewsTheRecordedTTL(t *testing.T) {
	s := newFixture(t)
	s.mustApply(workflows.UpName, "ttl=10m")
	first := s.Expiry.At
	check.Must(s.power(workflows.StartName))(t)
	if at := s.Expiry.At; !at.After(first) || time.Until(at) > 10*time.Minute {
		t.Errorf("it expired at %s, and now expires at %s", first, at)
	}
}

func TestTheOldMachinesOfAnUnfinishedRollCanBeRestarted(t *testing.T) {
	s := newFixture(t)
	s.mustApply(workflows.UpName)
	s.Options.Replace = []string{"web"}
	s.before("Retire", func(context.Context) error { return errLost })
	if _, err := s.apply(workflows.ReplaceName, s.Compile(trio)); err == nil {
		t.Fatal("the roll went on")
	}
	s.Around = nil
	check.Must(s.power(workflows.RestartName, "web-2"))(t)
	old := check.Must(s.host.Inspect(t.Context(), s.record().Machine("shop-web-2").Replaces))(t)
	check.Equal(t, "the old machine is ready", old.Power == provider.Running && old.Progress.Ready, true)
}

func TestAFailedRestartIsNotAStopOnPurpose(t *testing.T) {
	s := newFixture(t)
	s.must(workflows.UpName)
	s.before("PowerOn", func(context.Context) error { return errLost })
	if _, err := s.power(workflows.RestartName, "db"); err == nil {
		t.Fatal("it succeeded")
	}
	state := check.Must(s.host.Inspect(t.Context(), s.record().Machine("shop-db")))(t)
	check.Equal(t, "its power and its mark", string(state.Power)+state.Progress.Stopped, "stopped")
}
