package plan

// This file plans the gateways. While `up` is planned, they count as the last machines of the stack, each pinned to its host.
// So the code for machines creates, repairs and removes them. At the end they are taken out again.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/gateway"
)

// GatewayTask is the work for a gateway whose host is in reach.
type GatewayTask struct {
	Task
	Host string `json:"host"`
	// Repairable is true if the gateway can be made again from its image, and the task does not do that anyway.
	Repairable bool `json:"repairable,omitempty"`
	// Leaves is true if its host leaves the stack at the end of the run.
	Leaves bool `json:"leaves,omitempty"`
}

// Rebuild returns the task that makes the gateway, once it has been removed.
func (g GatewayTask) Rebuild() Task {
	return Task{Machine: g.Machine, Group: g.Group, Address: g.Address, Guest: g.Guest, Timeout: g.Timeout, Build: true, Wait: stack.WaitSSH}
}

// gatewayTask returns the task that leaves a gateway as it is if action is "", and otherwise makes it run.
func (p *planner) gatewayTask(m *record.Machine, action Action) GatewayTask {
	g := GatewayTask{
		Task: Task{Machine: m.Hostname, Group: m.Group, Address: m.NICs[0].Address, Guest: m.Guest, Timeout: gateway.Timeout, Wait: stack.WaitStarted, WasReady: true},
		Host: m.Host(), Repairable: p.Survey.Machines[m.UUID].Disk > 0 && p.hasImage(m),
	}
	if action != "" {
		g.Task = g.Rebuild()
		g.Plug = action == Update
		g.Stop, g.Force = action == Restart, action == Restart // It has no data to save.
	}
	return g
}

func (p *planner) hasImage(m *record.Machine) bool {
	base := p.old.Base(m.Image)
	return base != nil && base.Complete && intact(p.Survey, base)
}

// gatewayHosts returns the hosts that need a gateway. One that leaves the stack needs it until its machines have moved.
func (p *planner) gatewayHosts() (hosts []provider.Host) {
	for _, host := range p.Survey.Hosts {
		has := slices.ContainsFunc(p.old.Gateways, func(m record.Machine) bool { return m.Host() == host.Name })
		stays := p.Stack.Target.Host(host.Name) != nil
		if host.Survey != nil && (stays || p.hasMachinesOn(host.Name)) || host.Survey == nil && has && (stays || !host.Excused) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// addGateways adds the gateways to a copy of the stack file.
func (p *planner) addGateways() {
	isGateway := func(m record.Machine) bool { return m.Group == record.GatewayGroup }
	if len(p.Survey.Hosts) > 0 && (slices.Contains(p.Stack.Groups, record.GatewayGroup) || slices.ContainsFunc(p.old.Machines, isGateway)) {
		p.refuse(fault.Permanent("a stack on several hosts cannot have a group named %s, which is the name of Drover's own", record.GatewayGroup).
			Try("rename the group; `moved` keeps its machines"))
	}
	hosts := p.gatewayHosts()
	if !p.Stack.MaySpanHosts() || len(hosts) < 2 || p.draft.Refused() {
		return
	}
	nics := []spec.NIC{{}}
	for _, n := range p.Stack.Networks {
		if !n.Borrowed() {
			nics = append(nics, spec.NIC{Network: n.Key})
		}
	}
	if len(nics)-1 > gateway.MaxNetworks {
		p.refuse(fault.Permanent("a stack on several hosts can have at most %d networks of its own", gateway.MaxNetworks).Try("remove some, or use bridges that all the hosts have"))
	}
	p.plan.Record.Tunnel = p.tunnel(hosts)
	profile, texts := gateway.Profile(p.plan.Record.Tunnel)
	profile.Image = p.Stack.Gateway.Image
	maps.Copy(texts, p.Texts)
	s := *p.Stack
	s.Profiles, s.Machines = append(slices.Clip(s.Profiles), *profile), slices.Clip(s.Machines)
	indexes := p.gatewayIndexes(hosts)
	for _, host := range hosts {
		hostname := s.Name + "-" + record.GatewayGroup + "-" + host.Name
		if len(hostname) > maxHostname {
			hostname = fmt.Sprintf("%s-%d", record.GatewayGroup, indexes[host.Name])
		}
		s.Machines = append(s.Machines, spec.Machine{
			Hostname: hostname, Group: record.GatewayGroup, Index: indexes[host.Name], Suffix: host.Name, Profile: len(s.Profiles) - 1,
			Host: host.Name, Placement: spec.Pinned, NICs: nics,
		})
	}
	p.Stack, p.draft.Stack, p.Texts = &s, &s, texts
}

const maxHostname = 63

// gatewayIndexes gives each host's gateway the index that it has, or else a free one. Its address inside the tunnel depends on that.
func (p *planner) gatewayIndexes(hosts []provider.Host) map[string]int {
	indexes, taken := map[string]int{}, map[int]bool{}
	for _, m := range p.old.Gateways {
		indexes[m.Host()], taken[m.Index] = m.Index, true
	}
	next := 0
	for _, host := range hosts {
		if _, has := indexes[host.Name]; !has {
			for taken[next] {
				next++
			}
			indexes[host.Name], taken[next] = next, true
		}
	}
	return indexes
}

// includeGateways makes the recorded gateways count as machines. Until then, no command can name one, and a network that has only
// gateways is not in use.
func (p *planner) includeGateways() {
	if len(p.old.Gateways) > 0 {
		p.old = new(*p.old)
		p.old.Machines, p.old.Gateways = p.old.WithGateways(), nil
		p.draft.Old = p.old
	}
}

// whyReplaceGateway is replaceReason, for what would be refused if the machine were the user's.
func (p *planner) whyReplaceGateway(old *record.Machine) string {
	if !old.IsGateway() {
		return ""
	}
	if address := old.NICs[0].Address; address.IsValid() && p.fixed[networkAddress{"", address}] {
		return "a machine needs its address"
	}
	for _, nic := range old.NICs {
		was, next := p.old.Network(nic.Network), p.plan.Record.Network(nic.Network)
		if next != nil && (next.UUID != was.UUID || next.Bridge != was.Bridge || next.Existing != was.Existing) {
			return record.NetworkPath(nic.Network) + " changed"
		}
	}
	return DataLoss(p.old, p.Survey, old)
}

// gatewayNames returns the hostnames of the old and the new gateways, while they count as machines.
func (p *planner) gatewayNames() map[string]bool {
	names := map[string]bool{}
	for _, rec := range []*record.Record{p.old, cmp.Or(p.plan.Record, p.old)} {
		for i := range rec.Machines {
			if m := &rec.Machines[i]; m.IsGateway() {
				names[m.Hostname] = true
			}
		}
	}
	return names
}

// splitGateways takes the gateways out of the record's machines and the plan's tasks.
func (p *planner) splitGateways() {
	names := p.gatewayNames()
	var kept []record.Machine
	if rec := p.plan.Record; rec != nil && rec.Tunnel != nil {
		first := slices.IndexFunc(rec.Machines, func(m record.Machine) bool { return m.IsGateway() })
		rec.Machines, rec.Gateways, p.plan.Tasks = rec.Machines[:first:first], rec.Machines[first:], p.plan.Tasks[:first]
		p.Stack.Machines, kept = p.Stack.Machines[:first], rec.Gateways
	}
	actions := p.describeGatewayChanges(names)
	for i := range kept {
		m := &kept[i]
		for j := range m.NICs {
			m.NICs[j].Added = false // The gateway finds its ports by itself.
		}
		if !p.unknown(m) {
			task := p.gatewayTask(m, actions[m.Hostname])
			task.Leaves = p.Stack.Target.Host(m.Host()) == nil
			p.plan.Gateways = append(p.plan.Gateways, task)
		}
	}
	for i := range p.plan.Unreachable {
		host := &p.plan.Unreachable[i]
		host.Machines = slices.DeleteFunc(host.Machines, func(name string) bool { return names[name] })
	}
}

// describeGatewayChanges frees the changes of the gateways with those names from consent. It returns the action for each.
func (p *planner) describeGatewayChanges(names map[string]bool) map[string]Action {
	actions := map[string]Action{}
	for i := range p.plan.Changes {
		c := &p.plan.Changes[i]
		if c.Kind != Machine || !names[c.Name] {
			continue
		}
		c.Cost, actions[c.Name] = Live, c.Action
		if c.Action == Create {
			c.Reasons = append(c.Reasons, fmt.Sprintf("joins the hosts on UDP port %d", p.plan.Record.Tunnel.Port))
		}
		if (c.Action == Replace || c.Action == Restart) && p.Survey.Machines[c.ID].Power == provider.Running {
			p.warn("machines on different hosts cannot reach each other until the gateways have booted again")
		}
	}
	return actions
}

// startGateways plans, for a command that has no stack file, the start of each gateway that does not run.
func (p *planner) startGateways() (all []*record.Machine) {
	for i := range p.old.Gateways {
		m := &p.old.Gateways[i]
		seen := p.Survey.Machines[m.UUID]
		change := Change{Kind: Machine, Name: m.Hostname, ID: m.UUID}
		switch {
		case p.unknown(m):
			continue
		case seen.Power != provider.Running && !p.hasImage(m):
			p.refuse(fault.Permanent("the gateway on %s cannot start without its image", m.Host()).Try("run `drover up`"))
		case seen.Power == provider.Absent:
			change.Action, change.Reasons = Create, []string{"it does not exist"}
		case seen.Power != provider.Running:
			change.Action, change.Reasons = Start, []string{whyOff(seen.State)}
		case len(seen.Unplugged) > 0:
			change.Action, change.Reasons = Restart, seen.Unplugged
		}
		if change.Action != "" {
			p.change(change)
		}
		all, p.plan.Gateways = append(all, m), append(p.plan.Gateways, p.gatewayTask(m, change.Action))
	}
	return all
}
