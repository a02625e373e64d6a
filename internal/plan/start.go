package plan

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// UnknownTimeout limits each wait of a machine whose `timeout` is not in the record. It is that key's default.
const UnknownTimeout = 15 * time.Minute

// PowerOnFunc is StartMachines or RestartMachines.
type PowerOnFunc func(*spec.Stack, Options, Actual) (*Plan, error)

// StartMachines plans the start of the machines that options name, in the order of `after`. s comes from WithSettings.
func StartMachines(s *spec.Stack, options Options, actual Actual) (*Plan, error) {
	return planStart(s, options, actual, false)
}

// RestartMachines is like StartMachines, but first shuts down those of the machines that are running.
func RestartMachines(s *spec.Stack, options Options, actual Actual) (*Plan, error) {
	return planStart(s, options, actual, true)
}

func planStart(s *spec.Stack, options Options, actual Actual, restart bool) (*Plan, error) {
	p, chosen, err := newPowerPlanner(s.Name, options, actual)
	if err != nil {
		return nil, err
	}
	if p.KeyLost {
		return nil, provider.KeyLost(p.old)
	}
	profiles := s.ProfilesByID()
	chosen = slices.DeleteFunc(chosen, p.skipUnknown)
	p.abandonRestore()
	p.startNetworks(slices.Concat(chosen, p.startGateways()))
	before, after := startOrder(p.old, chosen)
	for _, m := range chosen {
		profile, listed := profiles[m.ID]
		if !listed {
			return nil, fault.Permanent("machine %s was added during the run", m.Hostname).Try("run the same command again")
		}
		stops := restart && p.hasGuest(m)
		p.refuse(p.whyNotStartable(m, stops))
		task := p.startTask(m, profile.Readiness, stops)
		task.After = before[m.Group]
		p.plan.Tasks = append(p.plan.Tasks, task)
		if stops {
			stop := Task{Machine: m.Hostname, Group: m.Group, After: after[m.Group], StayStopped: true}
			p.shutDown(&stop)
			p.plan.Stopping = append(p.plan.Stopping, stop)
		}
	}
	p.warnOfStoppedDependencies(chosen)
	return p.result()
}

// startNetworks plans the start of the machines' own networks, which a reboot of the hypervisor or a user may have stopped.
func (p *planner) startNetworks(chosen []*record.Machine) {
	for _, n := range p.old.Networks {
		isOnIt := func(m *record.Machine) bool {
			return slices.ContainsFunc(m.NICs, func(nic record.NIC) bool { return nic.Network == n.Key })
		}
		if !n.Borrowed() && !p.Survey.Networks[n.Name].Active && slices.ContainsFunc(chosen, isOnIt) {
			p.change(Change{Action: Start, Kind: Network, Name: n.Name, ID: n.UUID})
		}
	}
}

// whyNotStartable returns an error if the machine cannot become ready without the stack file. stops is true if it shuts down first.
func (p *planner) whyNotStartable(m *record.Machine, stops bool) error {
	seen := p.Survey.Machines[m.UUID]
	for _, name := range slices.Sorted(maps.Keys(m.Disks)) {
		if diskLost(m, seen, name) {
			return fault.Permanent("%s has lost the data of %s%s, since its volume was deleted", m.Hostname, diskKey, name).
				Try("put the volume back, or run `drover up` to continue with a blank disk")
		}
	}
	var why string
	switch loss := DataLoss(p.old, p.Survey, m); {
	case loss != "":
		why = "is damaged: " + loss
	case seen.Power == provider.Absent:
		why = "does not exist on the hypervisor"
	case !seen.Progress.Finished:
		why = "has never been ready, and only the stack file says how to finish it"
	case seen.Transient:
		why = "has lost its definition"
	case seen.RootDetached || len(seen.LostDisks)+len(seen.LostNICs) > 0:
		why = "has a disk or an interface that is not attached"
	case m.Seed != "" && m.Adopted == nil && !p.Survey.Has(record.Volume{Pool: m.Pool, Name: m.Seed}):
		why = "has lost its volume " + m.Seed
	case len(seen.Unplugged) > 0 && !stops:
		why = "is disconnected: " + strings.Join(seen.Unplugged, "; ")
	default:
		return nil
	}
	return fault.Permanent("%s %s", m.Hostname, why).Try("run `drover up`")
}

// startTask returns the task that makes a machine ready, and adds its change to the plan.
func (p *planner) startTask(m *record.Machine, want spec.Readiness, stops bool) Task {
	seen := p.Survey.Machines[m.UUID]
	t := Task{Machine: m.Hostname, Group: m.Group, Address: m.NICs[0].Address, Guest: m.Guest, Wait: want.Wait, Probe: len(want.Probes) > 0, Timeout: want.Timeout}
	if t.Wait == "" {
		t.Wait = earlierWait(seen.Progress)
		p.warn("the record does not have the stack's probes and waits, so no probe is run and the inventory is not written; `drover up` records them")
	}
	change := Change{Action: Start, Kind: Machine, Name: m.Hostname, ID: m.UUID}
	switch {
	case stops:
		change.Action, change.Cost = Restart, NeedsRestart
	case seen.Power != provider.Running:
		change.Reasons = []string{whyOff(seen.State)}
	case !seen.Progress.Ready:
		change.Action, change.Reasons = Finish, []string{"it is not ready"}
	default:
		t.WasReady = true
	}
	if !t.WasReady {
		p.change(change)
		t.PowerOn, t.Settle, t.ConfigureNICs = true, want.Settle, m.HasAddedNICs()
	}
	if applied := seen.Progress.Applied; applied != nil && slices.ContainsFunc(slices.Collect(maps.Values(applied.Inputs)), isChanging) {
		p.warn("the last provisioning of %s did not finish; `drover up` finishes it", m.Hostname)
	}
	t.adjustWait()
	return t
}

// whyOff is the reason to start a machine that exists and is not running.
func whyOff(state provider.State) string {
	switch {
	case state.Progress.Stopped != "":
		return "it was stopped on purpose"
	case state.Power == provider.Paused:
		return strings.TrimSpace("it is paused " + state.Why)
	}
	return "it is " + string(state.Power)
}

// earlierWait returns the wait that a machine has passed before, for a machine whose `wait` is not in the record.
func earlierWait(progress record.Progress) stack.Wait {
	switch {
	case progress.Provisioned:
		return stack.WaitProvisioned
	case progress.Answered:
		return stack.WaitSSH
	case progress.Address.IsValid():
		return stack.WaitAddress
	}
	return stack.WaitStarted
}

// warnOfStoppedDependencies warns of each group that the chosen machines come after, if none of its machines will be running.
func (p *planner) warnOfStoppedDependencies(chosen []*record.Machine) {
	hasMachines, runs := map[string]bool{}, map[string]bool{}
	for _, m := range p.old.Machines {
		hasMachines[m.Group], runs[m.Group] = true, runs[m.Group] || p.Survey.Machines[m.UUID].Power == provider.Running
	}
	for _, m := range chosen {
		runs[m.Group] = true
	}
	for _, m := range chosen {
		for _, group := range m.After {
			if hasMachines[group] && !runs[group] {
				p.warn("group %s comes after group %s, which is not running; `drover start %[2]s` starts it", m.Group, group)
			}
		}
	}
}
