package plan

import (
	"errors"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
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

// newPowerPlanner returns a planner for `stop`, `start` or `restart`, and the machines that options name, in the order of the record.
func newPowerPlanner(name string, options Options, actual Actual) (p *planner, chosen []*record.Machine, err error) {
	if actual.Record == nil {
		return nil, nil, provider.NoStack(name)
	}
	p = newPlanner(actual)
	p.Options = options
	p.refuse(p.Survey.UnknownHost)
	named := map[spec.ID]bool{}
	for _, word := range options.Machines {
		if !p.addNamed(named, word) && !slices.Contains(p.old.Groups, word) {
			err = errors.Join(err, noSuchName(name, word))
		}
	}
	for i := range p.old.Machines {
		if m := &p.old.Machines[i]; named[m.ID] || len(options.Machines) == 0 {
			chosen = append(chosen, m)
		}
	}
	return p, chosen, err
}

// afterByGroup lists, for each group, the groups that it directly comes after.
func afterByGroup(rec *record.Record) map[string][]string {
	after := map[string][]string{}
	for _, m := range rec.Machines {
		after[m.Group] = union(after[m.Group], m.After...)
	}
	return after
}

// startOrder lists, for each group of the chosen machines, the others of those groups that start before it and after it.
// A group that is not chosen still passes the order on: if web comes after app, and app after db, then web comes after db.
func startOrder(rec *record.Record, chosen []*record.Machine) (before, after map[string][]string) {
	direct := afterByGroup(rec)
	var groups []string
	for _, m := range chosen {
		groups = union(groups, m.Group)
	}
	before, after = map[string][]string{}, map[string][]string{}
	for _, late := range groups {
		for _, early := range groups {
			if late != early && reaches(direct, late, early) {
				before[late], after[early] = append(before[late], early), append(after[early], late)
			}
		}
	}
	return before, after
}

// StopMachines plans the stop of the machines that options name, in the reverse order of `after`.
func StopMachines(name string, options Options, actual Actual) (*Plan, error) {
	p, chosen, err := newPowerPlanner(name, options, actual)
	if err != nil {
		return nil, err
	}
	// A paused guest must run in order to shut down.
	if options.Grace > 0 {
		p.abandonRestore()
	}
	_, after := startOrder(p.old, chosen)
	for _, m := range slices.DeleteFunc(chosen, p.skipUnknown) {
		// A machine that is already off gets a task too, which marks it: the user now wants it to stay off.
		task := Task{Machine: m.Hostname, Group: m.Group, Address: m.NICs[0].Address, After: after[m.Group], StayStopped: true, MarkStopped: true}
		if p.hasGuest(m) {
			p.shutDown(&task)
			p.change(Change{Action: Stop, Kind: Machine, Name: m.Hostname, ID: m.UUID})
		}
		p.plan.Tasks = append(p.plan.Tasks, task)
	}
	return p.result()
}

// checkOnlyStart is for a `start` that the first release began and did not finish. Such a run plans from the stack file.
func (p *planner) checkOnlyStart() {
	if !p.OnlyStart {
		return
	}
	for _, c := range p.plan.Changes {
		if len(c.Lost) > 0 || !slices.Contains([]Action{Start, Finish, Update, Provision, Abandon}, c.Action) && c.Kind != SecurityGroup {
			p.refuse(fault.Permanent("the stack file also asks to %s %s %s, and `start` only starts existing machines", c.Action, c.Kind, c.Name).
				Try("`drover up` does both"))
			return
		}
	}
}
