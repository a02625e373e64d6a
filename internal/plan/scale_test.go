package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func largeStack(machines int) *stack.Stack {
	ignition := stack.Document{Text: strings.Repeat("x", 300_000)}
	return withCIDR(pt.Stack("s",
		pt.One("util", func(s *settings) { s.Roles.Dnsmasq = &stack.Dnsmasq{DHCP: []string{"node"}} }),
		pt.Many("lb", machines/2-1, balancer("node")),
		pt.Many("node", machines/2, func(s *settings) { s.Ignition = ignition }),
	), "10.8.0.0/16")
}

// This test counts allocations instead of time, because they do not depend on the host's load.
func TestPlanningCostIsLinearInTheStackSize(t *testing.T) {
	cost := func(machines int) float64 {
		job := readyJob(t, machines)
		return testing.AllocsPerRun(1, func() {
			if p, err := plan.Up(job.Desired, job.Actual); err != nil || len(p.Changes) > 0 {
				t.Fatal(p, err)
			}
		})
	}
	if small, large := cost(200), cost(2000); large > 12*small {
		t.Errorf("200 machines take %.0f allocations, and 2000 take %.0f", small, large)
	}
}

func BenchmarkPlan2000(b *testing.B) {
	job := readyJob(b, 2000)
	for b.Loop() {
		if _, err := plan.Up(job.Desired, job.Actual); err != nil {
			b.Fatal(err)
		}
	}
}

// readyJob returns the input of a plan for a large stack that is up.
func readyJob(t testing.TB, machines int) pt.Job {
	runner, _ := newRunner(t)
	job := runner.Plan(largeStack(machines))
	base, network, survey := &job.Record.Bases[0], job.Record.Networks[0], job.Actual.Survey
	job.Actual.Record, base.Complete = job.Record, true
	survey.Volumes[pt.Pool][base.Volume.Name] = true
	survey.Networks[network.Name] = provider.Network{UUID: network.UUID, Active: true}
	var pushed []string
	for _, profile := range job.Desired.Stack.Profiles {
		pushed = append(pushed, plan.Pushed(job.Actual.Secret, job.Desired.Texts, job.Record, profile.Roles))
	}
	for i, m := range job.Record.Machines {
		progress := record.Progress{Finished: true, Ready: true, Pushed: pushed[job.Desired.Stack.Machines[i].Profile]}
		job.Record.Machines[i].BareSeed = false // So its record says what it has.
		for _, v := range m.Volumes() {
			survey.Volumes[pt.Pool][v.Name] = true
		}
		survey.Machines[m.UUID] = provider.Observed{
			State: provider.State{Power: provider.Running, CPUs: 1, Memory: 32 << 20, Progress: progress}, Disk: 10 << 30,
		}
	}
	return job
}

func TestLargeReservationsAreSkipped(t *testing.T) {
	runner, _ := newRunner(t)
	source := withCIDR(pt.Stack("s", pt.Many("web", 2)), "10.0.0.0/8")
	for i := range 255 {
		source.Network.Reserved = append(source.Network.Reserved,
			stack.AddressRange{First: ip(fmt.Sprintf("10.%d.0.0", i)), Last: ip(fmt.Sprintf("10.%d.255.255", i))})
	}
	source.Network.Reserved = append(source.Network.Reserved, stack.AddressRange{First: ip("10.255.0.1"), Last: ip("10.255.0.9")})
	job := runner.Plan(source)
	check.Equal(t, "the first address", job.Machine(0).NICs[0].Address, ip("10.255.0.0"))
	check.Equal(t, "the second", job.Machine(1).NICs[0].Address, ip("10.255.0.10"))
}

func TestAnImageForEachMachine(t *testing.T) {
	runner, _ := newRunner(t)
	group := pt.Many("web", 2000)
	for i := range group.Machines {
		group.Machines[i].Image = pt.Image(fmt.Sprint(i))
	}
	bases := runner.Plan(withCIDR(pt.Stack("s", group), "10.8.0.0/16")).Record.Bases
	check.Equal(t, "the last base", bases[1999].Volume.Name, "s-base-1999")
}
