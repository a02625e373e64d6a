package cluster

import (
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// details implements provider.Details.
type details []provider.Host

// planner passes each part of planning to the planner of the host that it concerns. Package plan asks nothing about a host that is out of reach.
type planner struct {
	*provider.Draft
	hosts []*hostPlanner
}

// hostPlanner is the planner of one host, with the draft that it works on.
type hostPlanner struct {
	provider.Planner
	draft *provider.Draft
	host  spec.Host
}

func (hosts details) Planner(d *provider.Draft) provider.Planner {
	p, peers := planner{Draft: d}, []*provider.Survey{}
	for _, host := range hosts {
		if host.Survey != nil {
			peers = append(peers, host.Survey)
		}
	}
	for _, host := range hosts {
		if host.Survey != nil {
			own := d.ForHost(host.Name)
			own.Old, own.Survey, own.Peers = d.Old.On(host.Name), host.Survey, peers
			p.hosts = append(p.hosts, &hostPlanner{Planner: host.Survey.Details.Planner(own), draft: own, host: host.Host})
		}
	}
	return p
}

func (p planner) of(m *record.Machine) *hostPlanner {
	return p.hosts[slices.IndexFunc(p.hosts, func(h *hostPlanner) bool { return h.host.Name == m.Host() })]
}

// wanted returns the hosts that the stack file names. The others only give up their machines.
func (p planner) wanted() []*hostPlanner {
	return slices.DeleteFunc(slices.Clone(p.hosts), func(h *hostPlanner) bool { return p.Stack.Target.Host(h.host.Name) == nil })
}

func (p planner) Begin() {
	for _, h := range p.hosts {
		own := h.draft
		own.Stack, own.Next, own.Old, own.Nonce = stackOn(h.host, p.Stack), p.Next, p.Old.On(h.host.Name), p.Nonce
	}
	for _, h := range p.wanted() {
		h.Begin()
		for _, pool := range h.draft.Pools {
			pool.Name = record.PoolOn(h.host.Name, pool.Name)
			p.Pools = append(p.Pools, pool)
		}
		for _, used := range h.draft.HostSubnets {
			used.Owner += " on host " + h.host.Name
			p.HostSubnets = append(p.HostSubnets, used)
		}
	}
}

func (p planner) Network(next *record.Network) {
	for _, h := range p.wanted() {
		if seen, exists := h.draft.Survey.Networks[next.Name]; exists && seen.UUID != next.UUID && !p.owned(seen.UUID) {
			h.draft.Refuse(provider.NotOwned("network", next.Name))
		}
		h.Network(next)
	}
}

func (p planner) owned(uuid string) bool {
	return slices.ContainsFunc(p.Old.Networks, func(n record.Network) bool { return n.UUID == uuid })
}

// edit lets a host's planner change a machine.
func (p planner) edit(m *record.Machine, change func(*hostPlanner, *record.Machine)) {
	own, replaces := m.At(""), m.Replaces
	change(p.of(m), own)
	*m = *own.At(m.Host())
	m.Replaces = replaces
}

func (p planner) NewMachine(next, old *record.Machine, want spec.Machine) {
	if old != nil {
		old = old.At("")
	}
	p.edit(next, func(h *hostPlanner, next *record.Machine) { h.NewMachine(next, old, want) })
}

func (p planner) KeepMachine(next *record.Machine, profile *spec.Profile) (differences provider.Differences) {
	p.edit(next, func(h *hostPlanner, next *record.Machine) { differences = h.KeepMachine(next, profile) })
	return differences
}

func (p planner) CanPlug(m *record.Machine, add provider.Additions) bool {
	return p.of(m).CanPlug(m.At(""), add)
}

func (p planner) CheckMachine(old, next *record.Machine, profile *spec.Profile) {
	p.of(old).CheckMachine(old.At(""), next.At(""), profile)
}

func (p planner) RemoveMachine(old *record.Machine) { p.of(old).RemoveMachine(old.At("")) }

func (p planner) DescribeMachine(next *record.Machine, size spec.Size) string {
	return p.of(next).DescribeMachine(next.At(""), size)
}

// CheckMove implements provider.MovePlanner.
func (p planner) CheckMove(m *record.Machine, target *provider.Survey) provider.Obstacles {
	if own, ok := p.of(m).Planner.(provider.MovePlanner); ok {
		return own.CheckMove(m.At(""), target)
	}
	return provider.Obstacles{}
}

func (p planner) Finish() {
	folders := map[string]string{}
	for pool, folder := range p.Old.Folders { // Those of a host that is out of reach stay.
		if !slices.ContainsFunc(p.hosts, func(h *hostPlanner) bool { return h.host.Name == record.HostOf(pool) }) {
			folders[pool] = folder
		}
	}
	for _, h := range p.hosts {
		own := h.draft
		own.Next, own.Stack.Machines = p.Next.On(h.host.Name), nil
		for i, want := range p.Stack.Machines {
			if p.Next.Machines[i].Host() == h.host.Name {
				own.Stack.Machines = append(own.Stack.Machines, want)
			}
		}
		h.Finish()
		for pool, folder := range own.Next.Folders {
			folders[record.PoolOn(h.host.Name, pool)] = folder
		}
	}
	p.Next.Folders = folders
}
