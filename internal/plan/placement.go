package plan

import (
	"cmp"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// leastSpace is the free space without which a pool has no room for a new machine.
const leastSpace = 1 << 30

// placer chooses hosts for machines.
type placer []*room

// room is what a host has left, as machines are added.
type room struct {
	name string
	provider.Room
	// taken is the memory of the stack's machines on the host. A guest takes its memory only as it uses it, so FreeMemory says too much.
	taken int64
	// members counts those machines, by group.
	members map[string]int
}

// newPlacer returns a placer for the hosts that are in reach and that eligible accepts.
func (p *planner) newPlacer(eligible func(host string) bool) (pl placer) {
	for _, host := range p.Survey.Hosts {
		if host.Survey != nil && eligible(host.Name) {
			pl = append(pl, &room{name: host.Name, Room: host.Survey.Room, members: map[string]int{}})
		}
	}
	return pl
}

func (pl placer) room(host string) *room {
	if i := slices.IndexFunc(pl, func(r *room) bool { return r.name == host }); i >= 0 {
		return pl[i]
	}
	return nil
}

// keep counts a machine that is on a host already, and add one that comes to it.
func (pl placer) keep(host, group string, memory int64) {
	if r := pl.room(host); r != nil {
		r.taken += memory
		r.members[group]++
	}
}

func (pl placer) add(host, group string, memory int64) {
	pl.keep(host, group, memory)
	pl.room(host).FreeMemory -= memory
}

func (r *room) left() int64 { return min(r.FreeMemory, r.Memory-r.taken) }

func (r *room) fits(memory int64) bool { return r.left() >= memory && r.FreeSpace >= leastSpace }

// choose returns the host for a machine, and counts the machine there. Of the hosts that have room, Spread takes one with the fewest
// machines of the group, and Pack one with the most. Then comes the host that the stack fills least, and then the order of the file.
// If no host has room, the one with the most memory left gets the machine, and its own planner warns.
func (pl placer) choose(group string, placement spec.Placement, memory int64) string {
	fitting := slices.DeleteFunc(slices.Clone(pl), func(r *room) bool { return !r.fits(memory) })
	var best *room
	if len(fitting) == 0 {
		best = slices.MinFunc(pl, func(a, b *room) int {
			return cmp.Or(falseFirst(a.Memory < memory, b.Memory < memory), falseFirst(a.FreeSpace < leastSpace, b.FreeSpace < leastSpace), cmp.Compare(b.left(), a.left()))
		})
	} else {
		best = slices.MinFunc(fitting, func(a, b *room) int {
			byMembers := cmp.Compare(a.members[group], b.members[group])
			if placement == spec.Pack {
				byMembers = -byMembers
			}
			return cmp.Or(byMembers, cmp.Compare(float64(a.taken+memory)/float64(a.Memory), float64(b.taken+memory)/float64(b.Memory)))
		})
	}
	pl.add(best.name, group, memory)
	return best.name
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// place decides the host of each machine of the stack file. A machine stays where it is, unless the file names another host for it,
// or no longer has its host.
func (p *planner) place() {
	if p.hostOf = map[spec.ID]string{}; len(p.Survey.Hosts) == 0 {
		return
	}
	pl := p.newPlacer(func(host string) bool { return p.Stack.Target.Host(host) != nil })
	if len(pl) == 0 {
		p.refuse(fault.Permanent("none of the hosts in the stack file can be reached").Try("bring one of them back"))
		return
	}
	recorded := map[spec.ID]*record.Machine{}
	for i := range p.old.Machines {
		recorded[p.old.Machines[i].ID] = &p.old.Machines[i]
	}
	var free []spec.Machine
	for _, want := range p.Stack.Machines {
		old, memory := recorded[want.ID()], p.Stack.ProfileOf(want).Size.Memory
		switch {
		case want.Group == record.GatewayGroup: // Its host may be leaving.
			p.hostOf[want.ID()] = want.Host
			pl.keep(want.Host, want.Group, memory)
		case old != nil && p.unknown(old) && !p.givesUp(old),
			old != nil && pl.room(old.Host()) != nil && (want.Host == "" || want.Host == old.Host()):
			p.hostOf[want.ID()] = old.Host()
			pl.keep(old.Host(), want.Group, memory)
		case want.Host == "":
			free = append(free, want)
		case pl.room(want.Host) == nil:
			p.refuse(fault.Permanent("%s must be on host %s, which is out of reach", want.Hostname, want.Host).Try("bring the host back, or change the machine's `host`"))
		default:
			p.hostOf[want.ID()] = want.Host
			pl.add(want.Host, want.Group, memory)
		}
	}
	for _, want := range free {
		p.hostOf[want.ID()] = p.chooseHost(pl, want.Hostname, want.Group, want.Placement, p.Stack.ProfileOf(want).Size.Memory)
	}
}

// chooseHost repeats the choice of the run's first plan, since free memory changes all the time. Otherwise it is placer.choose.
func (p *planner) chooseHost(pl placer, hostname, group string, placement spec.Placement, memory int64) string {
	if host := p.Placed[hostname]; pl.room(host) != nil {
		pl.add(host, group, memory)
		return host
	}
	return pl.choose(group, placement, memory)
}

// hostToBuildOn returns the host of a new machine. One that takes over extra disks is made where they are, and moves afterwards.
func (p *planner) hostToBuildOn(want spec.Machine, old *record.Machine) string {
	if old != nil && (p.repairs || slices.ContainsFunc(p.Stack.ProfileOf(want).Hardware.Disks, func(d spec.Disk) bool { return p.Survey.Machines[old.UUID].Disks[d.Name] > 0 })) {
		return old.Host()
	}
	return p.hostOf[want.ID()]
}
