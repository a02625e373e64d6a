package workflows_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/workflows"
)

func many(count int, group string, after ...string) []plan.Task {
	var tasks []plan.Task
	for i := range count {
		tasks = append(tasks, blank(fmt.Sprint(group, i), group, after...))
	}
	return tasks
}

// slowHypervisor makes each machine's first step need a retry.
func slowHypervisor(call string, attempt int) error {
	if strings.HasPrefix(call, "EnsureVolumes") && attempt == 1 {
		return temporal.NewApplicationError("busy", activities.Transient)
	}
	return nil
}

func TestALargeStackIsMadeInWaves(t *testing.T) {
	s := newScene(t, many(50, "m")...)
	s.fail = slowHypervisor
	s.mustRun(workflows.UpName)
	before := s.calls[:slices.IndexFunc(s.calls, func(call string) bool { return strings.HasPrefix(call, "MarkReady") })]
	if !slices.Contains(before, "EnsureVolumes m31") || slices.Contains(before, "EnsureVolumes m32") {
		t.Errorf("want 32 machines begun before the first is done, got %q", before)
	}
	s.wantCount("MarkReady m49", 1)
}

func TestTheWavesFitTheHypervisor(t *testing.T) {
	for _, c := range []struct{ machines, cpus, begun int }{{50, 1, 8}, {50, 4, 16}, {50, 64, 32}, {32, 1, 32}} {
		s := newScene(t, many(c.machines, "m")...)
		s.work.HostCPUs, s.fail = c.cpus, slowHypervisor
		s.mustRun(workflows.UpName)
		before := s.calls[:slices.IndexFunc(s.calls, func(call string) bool { return strings.HasPrefix(call, "MarkReady") })]
		if !slices.Contains(before, fmt.Sprint("EnsureVolumes m", c.begun-1)) || slices.Contains(before, fmt.Sprint("EnsureVolumes m", c.begun)) {
			t.Errorf("%+v: got %q before the first machine is done", c, before)
		}
		s.wantCount(fmt.Sprint("MarkReady m", c.machines-1), 1)
	}
}

func TestAWaveDoesNotWaitForTheGuestsOfTheLast(t *testing.T) {
	tasks := many(50, "m")
	for i := range tasks {
		tasks[i].Settle = time.Hour
	}
	s := newScene(t, tasks...)
	s.mustRun(workflows.UpName)
	s.wantOrder("EnsureDomain m49", "MarkReady m0")
}

func TestMachinesThatComeAfterOthersHoldNoPlaceInAWave(t *testing.T) {
	s := newScene(t, slices.Concat(many(40, "app", "db"), many(2, "db"))...)
	s.mustRun(workflows.UpName)
	s.wantOrder("MarkReady db1", "EnsureVolumes app0")
	s.wantCount("MarkReady app39", 1)
}

func TestMachinesThatWaitTheirTurnHoldNoPlaceInAWave(t *testing.T) {
	tasks := many(40, "web")
	for i := range 36 {
		tasks[i].Rolling = true
	}
	s := newScene(t, tasks...)
	s.mustRun(workflows.UpName)
	s.wantOrder("MarkReady web39", "EnsureVolumes web0", "MarkReady web35")
}

func TestCancellingReachesTheWavesThatHaveNotGone(t *testing.T) {
	s := newScene(t, many(50, "m")...)
	s.fail = func(call string, _ int) error { return slowHypervisor(call, 1) }
	s.env.RegisterDelayedCallback(s.env.CancelWorkflow, 10*time.Second)
	if _, err := s.run(workflows.UpName); !temporal.IsCanceledError(err) {
		t.Errorf("got %v, want a cancellation", err)
	}
	s.wantCount("EnsureVolumes m49", 0)
	s.wantCount("Unlock", 1)
}

func TestALargerStackGetsLongerToReplay(t *testing.T) {
	for machines, want := range map[int]time.Duration{3: 4 * time.Second, 1000: 40 * time.Second, 4000: 2 * time.Minute} {
		if got := workflows.TaskTimeoutFor(machines); got != want {
			t.Errorf("%d machines get %s, want %s", machines, got, want)
		}
	}
}
