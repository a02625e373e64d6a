package plan

import (
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Drain lists machines, and the load balancers from which they must be removed.
type Drain struct {
	Machines  []string `json:"machines,omitempty"`
	Balancers []string `json:"balancers,omitempty"`
}

// balance plans the updates that stop running load balancers from sending requests to a machine that is leaving, down or not yet ready.
func (p *planner) balance() {
	tasks := p.plan.Tasks
	after, removed := map[string][]string{}, map[string]bool{}
	early := make([]bool, len(tasks))
	for _, t := range tasks {
		after[t.Group] = union(after[t.Group], t.After...)
	}
	for _, c := range p.plan.Changes {
		removed[c.ID] = c.Kind == Machine && c.Removes()
	}
	for i, want := range p.Stack.Machines {
		profile := p.Stack.ProfileOf(want)
		if len(profile.Roles) == 0 {
			continue
		}
		balancer := p.old.Machine(tasks[i].Machine)
		if balancer == nil || !p.inService(balancer) || removed[balancer.UUID] || balancer.User == "" {
			continue
		}
		groups, ok := balancedGroups(balancer, profile, p.guests[balancer.UUID].applied)
		if !ok {
			continue
		}
		// A balancer does not drain its own group, because it may be down itself while that group rolls.
		groups = slices.DeleteFunc(groups, func(group string) bool { return group == want.Group })
		hasBackend := false
		for j := range p.old.Machines {
			switch m := &p.old.Machines[j]; {
			case !p.inService(m), m.IsGateway():
			case removed[m.UUID]: // Its group may no longer be in the stack file, so every balancer is updated.
				leaving := &p.plan.Leaving
				leaving.Machines, leaving.Balancers = union(leaving.Machines, m.Hostname), union(leaving.Balancers, balancer.Hostname)
			case slices.Contains(groups, m.Group):
				hasBackend = true
			}
		}
		for j := range tasks {
			t := &tasks[j]
			if t.WasReady || !slices.Contains(groups, t.Group) {
				continue
			}
			// A machine may need the balancer in order to boot if it starts after the balancer, or if the balancer has no running backend.
			// Such a machine is added to the balancer early, before it is ready.
			startsFirst := !reaches(after, t.Group, want.Group)
			if t.Rolling {
				t.Balancers = append(t.Balancers, balancer.Hostname)
			} else {
				early[j] = early[j] || !startsFirst || !hasBackend
				t.Joins = !early[j]
			}
			// The balancer's own push lists every backend, so it must wait until these machines are ready.
			if startsFirst && (t.Rolling || t.Joins) {
				tasks[i].After, after[want.Group] = union(tasks[i].After, t.Group), union(after[want.Group], t.Group)
			}
		}
	}
}

// inService reports whether a machine is running, ready and connected.
func (p *planner) inService(m *record.Machine) bool {
	seen := p.Survey.Machines[m.UUID]
	return seen.Power == provider.Running && seen.Progress.Ready && len(seen.Unplugged) == 0 && !p.KeyLost
}

// reaches reports whether one group waits for another, directly or through other groups.
func reaches(after map[string][]string, from, to string) bool {
	return slices.Contains(reachable(after, from), to)
}

// reachable lists a group, and then every group that it waits for.
func reachable(after map[string][]string, from string) []string {
	found, seen := []string{from}, map[string]bool{from: true}
	for i := 0; i < len(found); i++ {
		for _, group := range after[found[i]] {
			if !seen[group] {
				found, seen[group] = append(found, group), true
			}
		}
	}
	return found
}

// union returns list with the names added that it does not have yet. It does not modify list.
func union(list []string, names ...string) []string {
	for _, name := range names {
		if !slices.Contains(list, name) {
			list = append(slices.Clip(list), name)
		}
	}
	return list
}
