package plan_test

import (
	"testing"

	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

// healthOfBackend returns what a check makes of a balancer's only backend, after a repair that has left it out of service.
// Both machines run, unless edit changes what the check has found.
func healthOfBackend(t *testing.T, edit func(balancer, backend *plan.Finding)) heal.Seen {
	runner, _ := newRunner(t)
	runner.Up(farm(1))
	job := runner.Plan(farm(1))
	rec := job.Actual.Record
	rec.Heal = &record.Healing{Applied: true, Repairing: []string{"s-web-0"}}
	balancerID, backendID := rec.Machine("s-lb").UUID, rec.Machine("s-web-0").UUID
	balancer, backend := plan.Finding{State: job.Actual.Survey.Machines[balancerID].State}, plan.Finding{State: job.Actual.Survey.Machines[backendID].State}
	edit(&balancer, &backend)
	return plan.Health(job.Desired.Stack, rec, map[string]plan.Finding{balancerID: balancer, backendID: backend}, true).Machines[1]
}

func TestABackendRejoinsOnlyWhenNoBalancerCanStillLeaveItOut(t *testing.T) {
	for _, c := range []struct {
		name              string
		power             provider.Power
		draining, rejoins bool
	}{
		{"the balancer runs", provider.Running, true, true},
		{"it is off, and leaves nothing out", provider.Stopped, false, true},
		{"it is off, and leaves a backend out", provider.Stopped, true, false},
		{"its host is out of reach", provider.Unknown, false, false},
	} {
		seen := healthOfBackend(t, func(balancer, _ *plan.Finding) { balancer.Power, balancer.Progress.Draining = c.power, c.draining })
		check.Equal(t, c.name, seen.Rejoins, c.rejoins)
	}
}

func TestAShelvedServerIsLeftAlone(t *testing.T) {
	for shelved, want := range map[bool]heal.Condition{false: heal.Off, true: heal.LeftAlone} {
		seen := healthOfBackend(t, func(_, backend *plan.Finding) { backend.Power, backend.Shelved = provider.Stopped, shelved })
		check.Equal(t, "the condition", seen.Condition, want)
	}
}
