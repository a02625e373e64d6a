package plan

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// This file plans which hosts a stack has, and what happens to the machines of a host that is out of reach.

// Unreachable is a host that did not answer.
type Unreachable struct {
	Host  string `json:"host"`
	Cause string `json:"cause"`
	// Machines names the machines that the command has to leave as they are because of it.
	Machines []string `json:"machines"`
	// Excused is true if the user has named the host with --without.
	Excused bool `json:"excused,omitempty"`
}

// Incomplete returns an error for each host whose machines were left as they are, unless the user has excused the host.
func Incomplete(hosts []Unreachable) (err error) {
	for _, host := range hosts {
		if len(host.Machines) > 0 && !host.Excused {
			err = errors.Join(err, fault.Permanent("host %s is out of reach, so Drover cannot tell the state of %s: %s", host.Host, heal.SomeOf(host.Machines), host.Cause).
				Try("run the same command when the host is back, or add --without %s to accept this. If the host is lost, `drover replace %s --without %[1]s` recreates that machine elsewhere, with blank disks",
					host.Host, host.Machines[0]))
		}
	}
	return err
}

// poolOn returns the pool for new volumes on a host, by its name in a record. With the host "", it is the pool of the only hypervisor.
func (p *planner) poolOn(host string) string {
	if seen := p.Survey.Host(host); seen != nil {
		return record.PoolOn(host, seen.Pool)
	}
	return p.Stack.Target.Pool
}

// noteUnreachable is part of every plan.
func (p *planner) noteUnreachable() {
	p.refuse(p.Survey.NoMajority)
	for _, host := range p.Survey.Hosts {
		if host.Unreachable != nil {
			p.plan.Unreachable = append(p.plan.Unreachable, Unreachable{Host: host.Name, Cause: fault.WithRemedy(host.Unreachable), Machines: []string{}, Excused: host.Excused})
		}
	}
}

// hosts checks the stack's hosts, and adds them to the record.
func (p *planner) hosts() {
	if len(p.Survey.Hosts) > 0 && len(p.Stack.Target.Hosts) == 0 {
		p.refuse(fault.Permanent("stack %s is on the hosts %s, but this command names only one URI", p.Name, p.recordedHosts()).
			Try("list the hosts under libvirt.hosts, and leave out --uri. To bring the stack back to one host, first run `drover up` with only that one in the list"))
		return
	}
	p.refuse(p.Survey.UnknownHost)
	identities := map[string]string{}
	for _, host := range p.Survey.Hosts {
		old, wanted := p.old.Host(host.Name), p.Stack.Target.Host(host.Name) != nil
		if old != nil || wanted && host.Survey != nil {
			p.plan.Record.Hosts = append(p.plan.Record.Hosts, record.Host{Name: host.Name, URI: host.URI, Pool: host.Pool, Address: host.Address, Left: !wanted})
		}
		if host.Survey == nil && old == nil && !host.Excused {
			p.refuse(fault.Permanent("the new host %s is out of reach: %v", host.Name, host.Unreachable).
				Try("%s", cmp.Or(fault.Remedy(host.Unreachable), "check its URI, or add --without "+host.Name+" to let it join later")))
		}
		if host.Survey == nil {
			continue
		}
		if len(p.old.Hosts) > 0 && (old == nil || old.Left) && wanted {
			p.change(Change{Action: Create, Kind: HostKind, Name: host.Name, Reasons: []string{"it joins the stack"}})
		} else if !wanted {
			p.change(Change{Action: Remove, Kind: HostKind, Name: host.Name, Reasons: []string{"it leaves the stack, once its machines have moved"}})
		}
		if twin := identities[host.Survey.Identity]; twin != "" && host.Survey.Identity != "" {
			p.refuse(fault.Permanent("hosts %s and %s are the same hypervisor: both have the UUID %s", twin, host.Name, host.Survey.Identity).
				Try("correct the URIs. If they really are two computers, give one its own host_uuid in /etc/libvirt/libvirtd.conf or virtqemud.conf"))
		}
		identities[host.Survey.Identity] = host.Name
		// Its machines would look deleted, and would be made a second time.
		if old != nil && old.URI != host.URI && !host.HasRecord && p.hasMachinesOn(host.Name) {
			p.refuse(fault.Permanent("host %s has a new URI, and the hypervisor there does not have the stack", host.Name).
				Try("correct the URI, which was %s. To replace the host, give the new one another name", old.URI))
		}
	}
}

// recordedHosts lists the names of the record's hosts, for a message.
func (p *planner) recordedHosts() string {
	var names []string
	for _, host := range p.old.Hosts {
		names = append(names, host.Name)
	}
	return strings.Join(names, ", ")
}

func (p *planner) hasMachinesOn(host string) bool {
	return slices.ContainsFunc(p.old.Machines, func(m record.Machine) bool { return m.Host() == host })
}

// unknown reports whether the plan cannot tell the state of a machine.
func (p *planner) unknown(m *record.Machine) bool {
	return p.Survey.Machines[m.UUID].Power == provider.Unknown
}

// blockerOf returns the host that makes a machine unknown.
func (p *planner) blockerOf(m *record.Machine) *Unreachable {
	hosts := []string{m.Host()}
	if m.Destination != nil {
		hosts = append(hosts, record.HostOf(m.Destination.Pool))
	}
	if m.Replaces != nil {
		hosts = append(hosts, m.Replaces.Host())
	}
	for _, name := range hosts {
		if i := slices.IndexFunc(p.plan.Unreachable, func(u Unreachable) bool { return u.Host == name }); i >= 0 {
			return &p.plan.Unreachable[i]
		}
	}
	return &Unreachable{}
}

// skipUnknown reports whether a machine is unknown. If it is, the plan says that it stays as it is.
func (p *planner) skipUnknown(m *record.Machine) bool {
	if !p.unknown(m) {
		return false
	}
	blocker := p.blockerOf(m)
	blocker.Machines = append(blocker.Machines, m.Hostname)
	return true
}

// givesUp reports whether the user wants an unknown machine to be made again elsewhere.
func (p *planner) givesUp(m *record.Machine) bool {
	blocker := p.blockerOf(m)
	return p.unknown(m) && blocker.Excused && blocker.Host == m.Host() && (p.toReplace[m.ID] || p.Stack.Target.Host(m.Host()) == nil)
}

// unknownMachine is planner.machine, for a machine that is unknown.
func (p *planner) unknownMachine(want spec.Machine, old *record.Machine, inputs map[string]string) (record.Machine, Change) {
	if p.givesUp(old) {
		p.abandon(old)
		reason := "host " + old.Host() + " is out of reach, so it is made again with blank disks; the old one is removed when that host is back"
		return p.newMachine(want, old, inputs), Change{Action: Replace, ID: old.UUID, Cost: LosesData, Later: true, Reasons: []string{reason}}
	}
	if blocker := p.blockerOf(old); p.toReplace[old.ID] && blocker.Host != old.Host() {
		p.refuse(fault.Permanent("%s cannot be replaced, because it may be on host %s, which is out of reach: %s", old.Hostname, blocker.Host, blocker.Cause).
			Try("bring the host back. If it is lost, take it out of the stack file, and run `drover up --without %s`", blocker.Host))
	} else if p.toReplace[old.ID] {
		p.refuse(fault.Permanent("%s cannot be replaced, because host %s is out of reach: %s", old.Hostname, blocker.Host, blocker.Cause).
			Try("bring the host back; or add --without %s to recreate the machine elsewhere, with blank disks", blocker.Host))
	}
	p.skipUnknown(old)
	return *old, Change{}
}

// removeUnknown plans the removal of a machine that is unknown.
func (p *planner) removeUnknown(m *record.Machine) {
	p.skipUnknown(m)
	p.abandon(m)
	p.change(Change{
		Action: Remove, Kind: Machine, Name: m.Hostname, ID: m.UUID, Host: m.Host(), Cost: LosesData, Later: true,
		Reasons: []string{"when host " + p.blockerOf(m).Host + " is back"},
	})
}

// needsUnknownOutput reports whether a profile uses an output that cannot be read now.
func (p *planner) needsUnknownOutput(profile *spec.Profile) bool {
	if len(p.plan.Unreachable) == 0 {
		return false
	}
	return slices.ContainsFunc(profile.UsedOutputs(), func(name string) bool {
		group, _, _ := strings.Cut(name, ".")
		first := slices.IndexFunc(p.plan.Record.Machines, func(m record.Machine) bool { return m.Group == group })
		return first >= 0 && p.unknown(&p.plan.Record.Machines[first])
	})
}

// nameHosts gives each change of a machine its host.
func (p *planner) nameHosts() {
	if len(p.Survey.Hosts) == 0 {
		return
	}
	hostOf := map[string]string{}
	for _, rec := range []*record.Record{p.old, p.plan.Record} {
		if rec != nil {
			for _, m := range rec.WithGateways() {
				hostOf[m.Hostname] = m.Host()
			}
		}
	}
	for i := range p.plan.Changes {
		if c := &p.plan.Changes[i]; c.Kind == Machine && c.Host == "" {
			c.Host = hostOf[c.Name]
		}
	}
}

// Placed returns the value for Options.Placed that repeats the hosts of some changes.
func Placed(changes []Change) map[string]string {
	placed := map[string]string{}
	for _, c := range changes {
		if c.Kind == Machine && c.Host != "" && (c.Action == Move || placed[c.Name] == "") {
			placed[c.Name] = c.Host
		}
	}
	return placed
}

// isLost reports whether a host has left the stack, is out of reach with the user's knowledge, and has none of the stack's machines.
func (p *planner) isLost(name string) bool {
	host := p.old.Host(name)
	return host != nil && host.Left && p.Survey.OutOfReach(name) && p.Survey.Host(name).Excused && isEmptied(&record.Record{Machines: p.old.Machines}, name)
}

// forgetHost plans a `drain` of a host that is lost. The stack then no longer waits for it to come back.
func (p *planner) forgetHost(name string) (*Plan, error) {
	next := *p.Stored
	next.Hosts = slices.DeleteFunc(slices.Clone(next.Hosts), func(h record.Host) bool { return h.Name == name })
	next.Gateways = slices.DeleteFunc(slices.Clone(next.Gateways), func(m record.Machine) bool { return m.Host() == name })
	next.Leftovers = slices.DeleteFunc(slices.Clone(next.Leftovers), func(l record.Leftover) bool { return l.Machine.Host() == name })
	next.Bases = slices.DeleteFunc(slices.Clone(next.Bases), func(b record.Base) bool { return b.Volume.Host() == name })
	p.plan.Record = &next
	p.change(Change{Action: Remove, Kind: HostKind, Name: name, Reasons: []string{"it is forgotten, so whatever it still has stays there"}})
	return p.result()
}
