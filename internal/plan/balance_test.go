package plan_test

import (
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func farm(count int, edits ...pt.Edit) *stack.Stack {
	return pt.Stack("s", pt.One("lb", balancer("web")), pt.Many("web", count, edits...))
}

func afterLB(s *settings) { s.After = []string{"lb"} }

func TestNewMachinesJoinOnceReadyUnlessTheyMayNeedTheBalancer(t *testing.T) {
	behindDB := farm(2, func(s *settings) { s.After = []string{"db"} })
	behindDB.Groups = append(behindDB.Groups, pt.One("db", afterLB))
	for _, c := range []struct {
		name     string
		from, to *stack.Stack
		late     bool
	}{
		{"beside others", farm(1), farm(2), true},
		{"the first backends", farm(0), farm(2), false},
		{"after the balancer", farm(1, afterLB), farm(2, afterLB), false},
		{"after a group that is after the balancer", farm(1), behindDB, false},
		{"a new balancer", pt.Stack("s", pt.Many("web", 1)), farm(2), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			runner, _ := newRunner(t)
			runner.Up(c.from)
			tasks := runner.Plan(c.to).Tasks
			check.Equal(t, "it joins late", tasks[2].Joins, c.late)
			check.Equal(t, "the balancer waits", len(tasks[0].After) > 0, c.late)
		})
	}
}

func TestMachinesInServiceAreDrained(t *testing.T) {
	runner, host := newRunner(t)
	lb := runner.Up(farm(3)).Machine(0)
	smaller := farm(2, func(s *settings) { s.CPUs = 2 })
	job := runner.Plan(smaller)
	check.Equal(t, "leaving", job.Leaving, plan.Drain{Machines: []string{"s-web-2"}, Balancers: []string{"s-lb"}})
	check.Equal(t, "a restart's balancers", job.Tasks[1].Balancers, []string{"s-lb"})
	check.Equal(t, "the balancer comes after", job.Tasks[0].After, []string{"web"})

	host.SetPower(lb.UUID, provider.Stopped)
	job = runner.Plan(smaller)
	check.Equal(t, "leaving, with the balancer down", job.Leaving, plan.Drain{})
	check.Equal(t, "a restart's balancers", job.Tasks[1].Balancers, nil)
}

func TestStopReversesAfter(t *testing.T) {
	runner, _ := newRunner(t)
	source := farm(1, afterLB)
	runner.Up(source)
	p, err := plan.StopMachines("s", plan.Options{}, runner.Plan(source).Actual)
	runner.Must(err)
	check.Equal(t, "the order", [][]string{p.Tasks[0].After, p.Tasks[1].After}, [][]string{{"web"}, nil})
}
