package workflows_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

func TestAMachineTakesOnlyTheStepsOfItsTask(t *testing.T) {
	for want, edit := range map[string]func(*plan.Task){
		"EnsureVolumes EnsureDomain MarkReady":                           func(*plan.Task) {},
		"ShutDown EnsureVolumes EnsureDomain MarkReady":                  func(t *plan.Task) { t.Stop, t.Grace = true, time.Minute },
		"PowerOff Retire EnsureVolumes EnsureDomain WireNICs MarkReady":  func(t *plan.Task) { t.Stop, t.Force, t.RemoveOld, t.ConfigureNICs = true, true, true, true },
		"EnsureVolumes EnsureSeed EnsureDomain MarkReady":                func(t *plan.Task) { t.Guest = stack.Ignition },
		"EnsureVolumes EnsureDomain WaitForAddress MarkReady":            func(t *plan.Task) { t.Wait = stack.WaitAddress },
		"EnsureVolumes EnsureDomain WaitForAddress WaitForSSH MarkReady": func(t *plan.Task) { t.Wait = stack.WaitSSH },
		"WaitForAddress WaitForSSH":                                      func(t *plan.Task) { t.Wait, t.Build, t.WasReady = stack.WaitSSH, false, true },
		"":                                                               func(t *plan.Task) { t.Build, t.WasReady = false, true },
	} {
		task := blank("a", "web")
		edit(&task)
		s := newScene(t, task)
		s.mustRun(workflows.UpName)
		var got []string
		for _, call := range s.calls {
			if name, mine := strings.CutSuffix(call, " a"); mine {
				got = append(got, name)
			}
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// slowBoot makes each attempt at the first-boot wait take time. In the test environment, only the pause before a retry can do that.
func slowBoot(t *testing.T, doneAtLast bool) *scene {
	task := full("a", "web")
	task.Timeout = time.Minute
	s := newScene(t, task)
	s.fail = func(call string, attempt int) error {
		if call == "WaitForFirstBoot a" && attempt < 6 {
			return errors.New("time passes")
		}
		return nil
	}
	s.waited = func(call string, in activities.WaitStep) activities.WaitResult {
		return activities.WaitResult{Done: call != "WaitForFirstBoot a" || (in.Last && doneAtLast), Reason: "no answer"}
	}
	return s
}

func TestAWaitFailsAtItsDeadline(t *testing.T) {
	s := slowBoot(t, false)
	s.wantFailures("a: wait for cloud-init: not done after 1m0s: no answer")
	if took := s.times["Unlock"].Sub(s.times["WaitForAddress a"]); took < time.Minute || took > 75*time.Second {
		t.Errorf("it failed after %s", took)
	}
}

func TestAWaitGetsALastAttemptAfterItsDeadline(t *testing.T) {
	s := slowBoot(t, true)
	s.mustRun(workflows.UpName)
	if took := s.times["Reboot a"].Sub(s.times["WaitForAddress a"]); took < time.Minute {
		t.Errorf("it went on after %s", took)
	}
}

func TestSettleIsATimerBeforeTheProbes(t *testing.T) {
	task := full("a", "web")
	task.Settle = 20 * time.Minute
	s := newScene(t, task)
	s.mustRun(workflows.UpName)
	if took := s.times["Probe a"].Sub(s.times["Push a"]).Round(time.Minute); took != task.Settle {
		t.Errorf("it settled for %s", took)
	}
}

func TestAReadyMachineThatFailsACheckIsNoLongerReady(t *testing.T) {
	task := full("a", "web")
	task.Build, task.Reboot, task.WasReady = false, false, true
	s := newScene(t, task)
	s.fail = failing("Probe a", permanent("down"))
	s.wantFailures("a: probes: down")
	s.wantCount("MarkUnready a", 1)
}
