package plan

import (
	"errors"
	"slices"

	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// RepairPlan is the plan of one repair. Its Record is the stored one, with the repair noted in it.
type RepairPlan struct {
	*Plan
	Balancing
	// Refused joins the errors of the machines that cannot be started. The others start without them.
	Refused error
}

// Balancing says how a repair keeps requests away from its machines.
type Balancing struct {
	// Out has the machines that the balancers must not use during the repair. Some may be out because of an earlier repair.
	Out []string `json:"out,omitempty"`
	// DrainFrom has the balancers to update before the repair, and AdmitTo those to update after it.
	DrainFrom []string `json:"drainFrom,omitempty"`
	AdmitTo   []string `json:"admitTo,omitempty"`
	// Returning has the machines that are back in service if the repair succeeds. The others wait for a balancer that is off.
	Returning []string `json:"returning,omitempty"`
}

// Repair plans a repair that a healer has chosen. desired has the stack of the last `up`, but nothing of it is applied to any other machine.
func Repair(desired Desired, actual Actual, repair heal.Repair) (*RepairPlan, error) {
	if actual.KeyLost {
		return nil, provider.KeyLost(actual.Record)
	}
	p := newPlanner(actual)
	p.Desired = desired
	p.Grace, p.Force = DefaultGrace, true // A hung guest does not shut down, and there is no user who could add --force.
	p.plan.Record = new(*actual.Stored)
	p.plan.Record.Machines, p.plan.Record.Heal = slices.Clone(actual.Stored.Machines), new(*actual.Stored.Heal)

	out, named := &RepairPlan{}, setOf(repair.Machines)
	var chosen []*record.Machine
	for i := range p.old.Machines {
		m := &p.old.Machines[i]
		if !named[m.Hostname] || p.unknown(m) {
			continue
		}
		if err := p.whyNotStartable(m, repair.Action == heal.Restart); err != nil && repair.Action != heal.Replace {
			out.Refused = errors.Join(out.Refused, err)
		} else {
			chosen = append(chosen, m)
		}
	}
	if repair.Action == heal.Replace {
		for _, m := range chosen {
			p.refuse(p.replaceAsItIs(m))
		}
	} else {
		p.powerForRepair(chosen, repair.Action)
	}
	out.Balancing = p.balanceRepair(chosen, repair.Action)
	for _, m := range chosen {
		p.plan.Record.Heal.Repairing = union(p.plan.Record.Heal.Repairing, m.Hostname)
	}
	var err error
	if out.Plan, err = p.result(); err != nil {
		return nil, err
	}
	return out, nil
}

// powerForRepair plans the start, the restart or the return to service of machines, as they are.
func (p *planner) powerForRepair(chosen []*record.Machine, action heal.Action) {
	var gateways []*record.Machine
	if action == heal.Start {
		gateways = p.startGateways()
	}
	p.startNetworks(slices.Concat(chosen, gateways))
	profiles := p.Stack.ProfilesByID()
	before, _ := startOrder(p.old, chosen)
	for _, m := range chosen {
		want := spec.Readiness{Wait: earlierWait(p.Survey.Machines[m.UUID].Progress), Timeout: UnknownTimeout}
		if p.old.Heal.Applied { // Otherwise the stack file's waits and probes may be wrong, or may not name this machine.
			want = profiles[m.ID].Readiness
		}
		task := p.startTask(m, want, action == heal.Restart)
		if task.After = before[m.Group]; action == heal.Restart {
			p.shutDown(&task)
		}
		if task.WasReady {
			p.change(Change{Action: Finish, Kind: Machine, Name: m.Hostname, ID: m.UUID, Reasons: []string{"its repair did not finish"}})
		}
		p.plan.Tasks = append(p.plan.Tasks, task)
	}
}

func (p *planner) balanceRepair(chosen []*record.Machine, action heal.Action) (b Balancing) {
	progressOf := func(m *record.Machine) record.Progress { return p.Survey.Machines[m.UUID].Progress }
	balancers, isChosen := balancersByGroup(p.Stack, p.old, progressOf), map[string]bool{}
	for _, m := range chosen {
		isChosen[m.Hostname] = true
	}
	served, repairing := map[string]bool{}, setOf(p.old.Heal.Repairing)
	for i := range p.old.Machines {
		m := &p.old.Machines[i]
		served[m.Group] = served[m.Group] || p.inService(m) && !isChosen[m.Hostname]
	}
	hasOut := map[string]bool{}
	for i := range p.old.Machines {
		// If no other backend is in service, draining helps nobody, and a machine may need the balancer in order to boot.
		m := &p.old.Machines[i]
		if served[m.Group] && len(balancers[m.Group]) > 0 && (isChosen[m.Hostname] || !p.inService(m) && (repairing[m.Hostname] || !progressOf(m).Finished)) {
			b.Out, hasOut[m.Group] = append(b.Out, m.Hostname), true
		}
	}
	for _, m := range chosen {
		returns := true
		for _, balancer := range balancers[m.Group] {
			runs, draining := p.Survey.Machines[balancer.UUID].Power == provider.Running, mayLeaveOut(p.Survey.Machines[balancer.UUID].State)
			switch {
			case !draining && (!runs || !hasOut[m.Group]):
			case !p.old.Heal.Applied || !runs && !isChosen[balancer.Hostname]: // A push would apply what the last `up` has not.
				returns = returns && !draining
			default:
				if b.AdmitTo = union(b.AdmitTo, balancer.Hostname); runs && action != heal.Rejoin {
					b.DrainFrom = union(b.DrainFrom, balancer.Hostname)
				}
			}
		}
		if returns {
			b.Returning = append(b.Returning, m.Hostname)
		}
	}
	return b
}
