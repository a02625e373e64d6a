package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// DefaultGrace is how long a guest gets to shut down for a restart, a replacement or a removal.
const DefaultGrace = 2 * time.Minute

// shutDown makes a task start with a clean shutdown. The power is cut only if the user asked for that.
func (p *planner) shutDown(t *Task) {
	if t.Stop, t.Grace, t.Force = true, p.Grace, p.Force; t.Grace <= 0 && !t.Force {
		t.Grace = DefaultGrace
	}
}

// keepsData reports whether any disk that the machine writes to is kept after the change removes the machine.
func (p *planner) keepsData(m *record.Machine, change Change) bool {
	stays := func(disk string) bool {
		// A disk that imported machines share is removed only with the whole stack. p.Stack is nil only in Down.
		return p.Stack != nil || !slices.ContainsFunc(p.old.Bases, func(b record.Base) bool { return b.Volume.Name == disk && !b.Borrowed })
	}
	return len(change.Keeps) > 0 || slices.ContainsFunc(p.Survey.Machines[m.UUID].OtherDisks, stays) || m.BorrowsRootDisk()
}

// stopFirst plans a shutdown of the machine before the removals, if some of its data is kept.
func (p *planner) stopFirst(m *record.Machine, change Change) {
	if p.hasGuest(m) && p.keepsData(m, change) {
		task := Task{Machine: m.Hostname, Group: m.Group, StayStopped: true}
		p.shutDown(&task)
		p.plan.Stopping = append(p.plan.Stopping, task)
	}
}

// hasGuest reports whether the machine is running or paused. Its guest may then have unsaved data in memory.
func (p *planner) hasGuest(m *record.Machine) bool {
	power := p.Survey.Machines[m.UUID].Power
	return power == provider.Running || power == provider.Paused
}

// StopMachines plans the stop of every machine, in the reverse order of `after`.
func StopMachines(name string, options Options, actual Actual) (*Plan, error) {
	if actual.Record == nil {
		return nil, provider.NoStack(name)
	}
	p := newPlanner(actual)
	// A paused guest must run in order to shut down.
	if p.Options = options; options.Grace > 0 {
		p.abandonRestore()
	}
	dependants := map[string][]string{}
	for _, m := range p.old.Machines {
		for _, group := range m.After {
			dependants[group] = union(dependants[group], m.Group)
		}
	}
	for _, m := range p.old.Machines {
		// A machine that is already stopped gets a task too, so that the groups that start before it still stop in order.
		task := Task{Machine: m.Hostname, Group: m.Group, Address: m.NICs[0].Address, After: dependants[m.Group], StayStopped: true}
		if p.hasGuest(&m) {
			p.shutDown(&task)
			p.change(Change{Action: Stop, Kind: Machine, Name: m.Hostname, ID: m.UUID})
		}
		p.plan.Tasks = append(p.plan.Tasks, task)
	}
	return p.result()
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
		if len(c.Lost) > 0 {
			p.refuse(fault.Permanent("%s has lost the data of %s%s, since its volume was deleted", c.Name, diskKey, c.Lost[0]).
				Try("put the volume back, or run `drover up` to continue with a blank disk"))
			return
		}
		if c.Action == Restart {
			p.refuse(fault.Permanent("%s needs a restart (%s), and `start` only starts existing machines", c.Name, strings.Join(c.Reasons, "; ")).Try("`drover up` does both"))
			return
		}
		if !slices.Contains([]Action{Start, Finish, Update, Provision, Abandon}, c.Action) && c.Kind != SecurityGroup {
			p.refuse(fault.Permanent("the stack file also asks to %s %s %s, and `start` only starts existing machines", c.Action, c.Kind, c.Name).
				Try("`drover up` does both"))
			return
		}
	}
}
