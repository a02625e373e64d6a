package plan

import (
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
)

// Halt plans the stop of every machine, in the reverse order of `after`.
func Halt(name string, options Options, world World) (*Plan, error) {
	if world.Record == nil {
		return nil, provider.NoStack(name)
	}
	p := newPlanner(world)
	dependants := map[string][]string{}
	for _, m := range p.old.Machines {
		for _, group := range m.After {
			dependants[group] = union(dependants[group], m.Group)
		}
	}
	for _, m := range p.old.Machines {
		// A machine that is already down still holds back the groups that come before it.
		task := Task{Machine: m.Hostname, Group: m.Group, Address: m.NICs[0].Address, After: dependants[m.Group], Halt: true}
		if power := p.Survey.Machines[m.UUID].Power; power == provider.Running || power == provider.Paused {
			task.Stop, task.Grace, task.Force = true, options.Grace, options.Force
			p.change(Change{Action: Stop, Kind: Machine, Name: m.Hostname, ID: m.UUID})
		}
		p.plan.Tasks = append(p.plan.Tasks, task)
	}
	return p.plan, nil
}

func (p *planner) checkOnlyStart() {
	if !p.OnlyStart {
		return
	}
	if p.Record == nil {
		p.refuse(provider.NoStack(p.Stack.Name))
		return
	}
	for _, c := range p.plan.Changes {
		if !slices.Contains([]Action{Start, Finish, Update}, c.Action) {
			p.refuse(fault.Permanent("the stack file also asks to %s %s %s, and `start` only starts what is there", c.Action, c.Kind, c.Name).
				Try("`drover up` does both"))
			return
		}
	}
}
