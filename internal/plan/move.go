package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// This file plans the moves of machines between hosts.

// MoveMachines plans `move` if options has To, and `drain` if it has From. s comes from WithSettings.
func MoveMachines(s *spec.Stack, options Options, actual Actual) (*Plan, error) {
	p, chosen, err := newPowerPlanner(s.Name, options, actual)
	if err != nil {
		return nil, err
	}
	p.Stack = s
	if p.isLost(p.From) {
		return p.forgetHost(p.From)
	}
	if err := p.checkMoveCommand(); err != nil {
		return nil, err
	}
	p.leftovers()
	p.startGateways()
	next := *actual.Stored
	next.Machines, next.Bases, next.Leftovers = slices.Clone(next.Machines), slices.Clone(next.Bases), p.kept
	p.plan.Record = &next
	pl := p.newPlacer(func(host string) bool { return host != p.From && p.old.Host(host) != nil && !p.old.Host(host).Left })
	for _, m := range p.old.Machines {
		pl.keep(m.Host(), m.Group, p.Survey.Machines[m.UUID].Memory)
	}
	profiles, isChosen := s.ProfilesByID(), map[spec.ID]bool{}
	for _, m := range chosen {
		isChosen[m.ID] = p.To != "" || p.isDrained(m)
	}
	for i := range next.Machines {
		m := &next.Machines[i]
		if isChosen[m.ID] {
			p.moveChosen(m, pl, cmp.Or(profiles[m.ID], &spec.Profile{}).Readiness)
		} else if !p.unknown(&p.old.Machines[i]) {
			m.Destination = nil
		}
	}
	if !p.draft.Refused() {
		p.checkNames()
	}
	return p.result()
}

func (p *planner) checkMoveCommand() error {
	name := cmp.Or(p.To, p.From)
	switch host := p.old.Host(name); {
	case len(p.old.Hosts) < 2:
		return fault.Permanent("stack %s has only one hypervisor", p.Name).Try("list the hosts under libvirt.hosts in the stack file, and run `drover up`")
	case host == nil:
		return fault.Permanent("stack %s has no host %q", p.Name, name).Try("its hosts are: %s; `drover up` adds a host that is new in the stack file", p.recordedHosts())
	case p.Survey.OutOfReach(name):
		return fault.Permanent("host %s is out of reach: %v", name, p.Survey.Host(name).Unreachable).Try("bring the host back. If it is lost, take it out of the stack file, and run `drover up --without %s`", name)
	case host.Left && p.To != "":
		return fault.Permanent("host %s is leaving the stack", name).Try("choose another host, or add this one to the stack file again and run `drover up`")
	case p.KeyLost:
		return provider.KeyLost(p.old)
	case p.old.Restoring != "":
		return fault.Permanent("the restore of snapshot %s did not finish", p.old.Restoring).Try("run `drover snapshot restore %s` first", p.old.Restoring)
	}
	return nil
}

// isDrained reports whether `drain` works on a machine. It also does on one that an interrupted `drain` has moved, and may have left off.
func (p *planner) isDrained(m *record.Machine) bool {
	return m.Host() == p.From || p.Placed[m.Hostname] != "" ||
		slices.ContainsFunc(p.old.Leftovers, func(l record.Leftover) bool { return l.Machine.UUID == m.UUID && l.Machine.Host() == p.From })
}

// moveChosen plans the move of a machine that the command names. Afterwards it runs, unless it was stopped on purpose.
func (p *planner) moveChosen(m *record.Machine, pl placer, want spec.Readiness) {
	seen, host := p.Survey.Machines[m.UUID], cmp.Or(p.To, m.Host())
	switch loss := DataLoss(p.old, p.Survey, m); {
	case m.Replaces != nil:
		p.refuse(fault.Permanent("%s is being replaced, in a run that did not finish", m.Hostname).Try("run `drover up` first"))
	case p.unknown(m):
		p.refuse(fault.Permanent("%s cannot move, because host %s is out of reach: %s", m.Hostname, p.blockerOf(m).Host, p.blockerOf(m).Cause).Try("bring the host back"))
	case seen.Power == provider.Absent || seen.Transient || loss != "":
		p.refuse(p.whyNotStartable(m, true))
	case len(pl) == 0:
		p.refuse(fault.Permanent("no other host can be reached").Try("bring one back"))
	}
	if m.Destination = nil; p.draft.Refused() {
		return
	}
	if host == p.From {
		host = p.chooseHost(pl, m.Hostname, m.Group, m.Placement, seen.Memory)
	} else if host != m.Host() {
		pl.add(host, m.Group, seen.Memory)
	}
	task := Task{Machine: m.Hostname, Group: m.Group, Address: m.NICs[0].Address, Guest: m.Guest, Wait: stack.WaitStarted, WasReady: true}
	stops := false
	if host != m.Host() {
		stops = p.move(m, m.UUID, host, pl.room(host).left() >= 0)
		if m.Placement == spec.Pinned {
			p.warn("the stack file names the host of %s, so the next `drover up` moves it back unless you change its `host`", m.Hostname)
		}
	}
	switch {
	case seen.Progress.Stopped != "":
		task.MarkStopped, task.StayStopped = true, true
	case p.whyNotStartable(m, stops) == nil:
		task = p.startTask(m, want, stops)
		p.plan.Changes = slices.DeleteFunc(p.plan.Changes, func(c Change) bool { return c.Action == Restart && c.ID == m.UUID }) // The move says so.
	case stops:
		task.PowerOn = true
	}
	p.addMoveTask(m, task, stops)
}

// moves plans, for `up`, the move of each machine that is not on the host that it should be on. They move once they are ready.
func (p *planner) moves() {
	recorded := map[spec.ID]string{}
	for _, m := range p.old.Machines {
		recorded[m.ID] = m.UUID
	}
	for i, want := range p.Stack.Machines {
		m, host := &p.plan.Record.Machines[i], p.hostOf[want.ID()]
		if m.Host() == host {
			continue
		}
		stops, first := p.move(m, recorded[m.ID], host, true), p.plan.Tasks[i]
		task := Task{
			Machine: m.Hostname, Group: m.Group, Address: first.Address, Guest: m.Guest, Wait: first.Wait, Probe: first.Probe, Timeout: first.Timeout, WasReady: !stops,
		}
		if stops {
			task.PowerOn, task.Settle, task.ConfigureNICs = true, p.Stack.ProfileOf(want).Readiness.Settle, m.HasAddedNICs()
			task.adjustWait()
		}
		p.addMoveTask(m, task, stops)
	}
}

func (p *planner) addMoveTask(m *record.Machine, task Task, stops bool) {
	if m.Destination != nil {
		task.MoveFrom, task.MoveTo = m.Host(), record.HostOf(m.Destination.Pool)
	}
	if task.Rolling = stops; stops {
		p.shutDown(&task)
		task.WasReady = task.WasReady && !task.PowerOn
	}
	p.plan.Moves = append(p.plan.Moves, task)
}

// move gives a machine of the next record its destination, and adds the change. It reports whether the machine must stop for the move.
// id is the UUID under which the user knows the machine now.
func (p *planner) move(m *record.Machine, id, host string, hasRoom bool) (stops bool) {
	change := Change{Action: Move, Kind: Machine, Name: m.Hostname, ID: id, Host: host, Reasons: []string{m.Host() + " -> " + host}}
	target, seen := p.Survey.Host(host).Survey, p.Survey.Machines[m.UUID]
	obstacles := provider.Obstacles{NotLive: []string{"it is recreated first"}}
	if checker, ok := p.hooks.(provider.MovePlanner); ok && seen.Power != provider.Absent && id == m.UUID {
		obstacles = checker.CheckMove(m, target)
	}
	if err := obstacles.Refusal; err != nil {
		p.refuse(fault.Permanent("%s cannot move to host %s: %v", m.Hostname, host, err).Try("%s", fault.Remedy(err)))
	}
	if seen.Memory > target.Room.Memory {
		p.refuse(fault.Permanent("%s has %s of memory, and host %s has %s", m.Hostname, provider.FormatSize(seen.Memory), host, provider.FormatSize(target.Room.Memory)).
			Try("choose another host"))
	} else if !hasRoom {
		p.warn("host %s may not have enough free memory for the machines that move to it", host)
	}
	// `up` starts a machine before it moves it.
	if stops = len(obstacles.NotLive) > 0 && (p.hasGuest(m) || p.To+p.From == ""); stops {
		change.Reasons = append(change.Reasons, "it is shut down for the move, because "+strings.Join(obstacles.NotLive, " and "))
	}
	if stops && p.hasGuest(m) {
		change.Cost = NeedsRestart
	}
	m.Destination = &record.Destination{Pool: p.poolOn(host), Image: p.baseOn(m.Image, host), CDROM: p.baseOn(m.CDROM, host)}
	p.change(change)
	return stops
}
