package workflows_test

import (
	"testing"
	"time"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/workflows"
)

// roll replaces three servers behind a balancer. Each takes longer than the one before.
func roll(t *testing.T) *scene {
	balancer := full("lb", "lb")
	balancer.Build, balancer.Reboot, balancer.WasReady, balancer.After = false, false, true, []string{"web"}
	s := newScene(t, balancer)
	for i, name := range []string{"a", "b", "c"} {
		task := blank(name, "web")
		task.Rolling, task.RemoveOld, task.Probe, task.Balancers, task.Settle = true, true, true, []string{"lb"}, time.Duration(i+1)*time.Second
		s.work.Tasks = append(s.work.Tasks, task)
		s.changes = append(s.changes, plan.Change{Action: plan.Replace, Kind: plan.Machine, Name: name, Rolling: true})
	}
	s.changes, s.work.Rolls = append(s.changes, plan.Change{Action: plan.Remove, Kind: plan.Image, Name: "old", Rolling: true}), true
	return s
}

func TestARollDrainsReplacesAndAdmitsOneMachineAtATime(t *testing.T) {
	s := roll(t)
	s.mustRun(workflows.ReplaceName)
	s.wantOrder("Claim", "Balance lb without a", "Drain lb without a", "Retire a", "EnsureVolumes a", "Probe a",
		"Balance lb without b", "Retire b", "Probe b", "Balance lb without c", "Retire c", "Probe c", "Push lb", "Remove old", "EndRoll", "WriteInventory")
	s.wantCount("Balance lb", 3)
	s.wantCount("Remove a", 0)
}

func TestMaxUnavailableWidensARoll(t *testing.T) {
	s := roll(t)
	s.work.MaxUnavailable = 2
	s.mustRun(workflows.ReplaceName)
	s.wantOrder("Balance lb without a b", "Retire b", "Probe a", "Balance lb without b c", "Retire c")
}

func TestARollStopsAtItsFirstFailure(t *testing.T) {
	s := roll(t)
	s.fail = failing("Probe b", permanent("no"))
	s.wantFailures("lb: left as it is, since group web is not ready", "b: probes: no", "c: left as it is, since another machine of its group is not ready")
	for call, want := range map[string]int{"Balance lb": 1, "Push lb": 0, "Retire c": 0, "Remove old": 0, "EndRoll": 0} {
		s.wantCount(call, want)
	}
}

func TestARollWaitsForTheMachinesThatAreDownOrNew(t *testing.T) {
	s := roll(t)
	added := blank("new", "web")
	added.Joins, added.Settle = true, time.Minute
	other := blank("other", "other")
	other.Rolling, other.Balancers = true, []string{"lb"}
	s.work.Tasks = append(s.work.Tasks, added, other)
	s.mustRun(workflows.UpName)
	s.wantOrder("Balance lb without new other", "MarkReady new", "Balance lb without a", "Retire a")
}

func TestLeavingMachinesAreDrainedBeforeTheyAreRemoved(t *testing.T) {
	s := newScene(t)
	s.outline.Leaving = plan.Drain{Machines: []string{"c"}, Balancers: []string{"lb"}}
	s.changes = []plan.Change{{Action: plan.Remove, Kind: plan.Machine, Name: "c"}}
	// A connection that never ends does not hold the machine for ever.
	s.waited = func(call string, _ activities.WaitStep) activities.WaitResult {
		return activities.WaitResult{Done: call != "Drain lb without c"}
	}
	s.mustRun(workflows.UpName)
	s.wantOrder("Balance lb without c", "Drain lb without c", "Remove c", "Claim")
}
