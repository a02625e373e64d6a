package workflows_test

import (
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/workflows"
)

func TestMachinesGoSideBySideUnlessAfterSaysOtherwise(t *testing.T) {
	slow := blank("db-0", "db")
	slow.Settle = time.Minute
	s := newScene(t, blank("app", "app", "db", "empty"), slow, blank("db-1", "db"), blank("free", "free"))
	s.mustRun(workflows.UpName)
	s.wantOrder("MarkReady free", "MarkReady db-0", "EnsureVolumes app")
	s.wantOrder("MarkReady db-1", "MarkReady db-0")
}

func TestAFailureHoldsBackOnlyTheMachinesThatNeedIt(t *testing.T) {
	s := newScene(t, blank("db-0", "db"), blank("db-1", "db"), blank("app", "app", "db"), blank("edge", "edge", "app"))
	s.fail = failing("EnsureDomain db-0", permanent("no"))
	s.wantFailures("db-0: domain: no", "app: not started, since group db is not ready", "edge: not started, since group app is not ready")
	s.wantCount("MarkReady db-1", 1)
	s.wantCount("EnsureVolumes app", 0)
}

func TestABalancerThatItsBackendsBootThroughDoesNotDeadlock(t *testing.T) {
	s := newScene(t, blank("master", "master", "lb"), full("lb", "lb"))
	s.mustRun(workflows.UpName)
	s.wantOrder("Push lb", "MarkReady lb", "EnsureVolumes master", "MarkReady master")
}

func TestABalancerStopsWaitingForAnAddressThatWillNeverCome(t *testing.T) {
	balancer := full("lb", "lb")
	balancer.NeedsAddressesOf = []string{"web"}
	s := newScene(t, blank("web", "web"), balancer)
	s.fail = func(call string, _ int) error {
		return map[string]error{"EnsureDomain web": permanent("no"), "Push lb": temporal.NewApplicationError("not yet", activities.Transient)}[call]
	}
	s.wantFailures("web: domain: no", "lb: not finished, since it needs the addresses of group web")
}

func restarts(t *testing.T) *scene {
	var tasks []plan.Task
	for _, name := range []string{"a", "b", "c"} {
		task := blank(name, "web")
		task.Rolling, task.Stop, task.Grace, task.Settle = true, true, time.Minute, time.Second
		tasks = append(tasks, task)
	}
	return newScene(t, tasks...)
}

func TestAGroupRestartsOneMachineAtATime(t *testing.T) {
	s := restarts(t)
	s.mustRun(workflows.UpName)
	s.wantOrder("ShutDown a", "MarkReady a", "ShutDown b", "MarkReady b", "ShutDown c")
}

func TestRestartsStopAtTheFirstFailure(t *testing.T) {
	s := restarts(t)
	s.fail = failing("EnsureDomain b", permanent("no"))
	s.wantFailures("b: domain: no", "c: left as it is, since another machine of its group is not ready")
}

func TestARollEndsBeforeTemporalCutsItOff(t *testing.T) {
	s := restarts(t)
	s.env.RegisterDelayedCallback(func() { s.env.SetCurrentHistoryLength(45_000) }, 1500*time.Millisecond)
	s.wantFailures("c: left as it is, since the run has grown too long")
	s.wantCount("MarkReady b", 1)
}

func TestTheErrorOfALargeStackIsBounded(t *testing.T) {
	s := newScene(t, many(130, "m")...)
	s.fail = func(call string, _ int) error {
		if strings.HasPrefix(call, "EnsureVolumes") {
			return permanent("full")
		}
		return nil
	}
	_, err := s.run(workflows.UpName)
	if failures := workflows.Failures(err); len(failures) != 101 || failures[100].Cause != "and 30 more failures" {
		t.Errorf("got %d failures, the last %v", len(failures), failures[len(failures)-1])
	}
}
