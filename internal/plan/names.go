package plan

import (
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// object is a named object on the hypervisor: a domain, a network or a volume.
type object struct{ kind, pool, name string }

func (p *planner) objects(rec *record.Record) []object {
	var all []object
	for _, n := range rec.Networks {
		if !n.Borrowed() {
			all = append(all, object{kind: "network", name: n.Name})
		}
	}
	for _, b := range rec.Bases {
		if !b.Borrowed && b.Content == "" && !b.IsLayer() { // The others belong to the cache.
			all = append(all, object{"volume", p.Survey.PoolKey(b.Volume.Pool), b.Volume.Name})
		}
	}
	for _, m := range rec.Machines {
		all = append(all, object{kind: "domain", name: m.Domain})
		volumes := m.Volumes()
		if m.Destination != nil {
			volumes = append(volumes, m.Arrived().Volumes()...)
		}
		for _, v := range volumes {
			all = append(all, object{"volume", p.Survey.PoolKey(v.Pool), v.Name})
		}
	}
	return all
}

// checkNames refuses the plan if a name that the stack needs is already used by someone else.
func (p *planner) checkNames() {
	ours := map[object]bool{}
	for _, o := range p.objects(p.old) {
		ours[o] = o.kind == "volume" // For a domain or a network, the UUID must match too.
	}
	for _, n := range p.old.Networks {
		ours[object{kind: "network", name: n.Name}] = p.Survey.Networks[n.Name].UUID == n.UUID
	}
	for _, m := range p.old.Machines {
		ours[object{kind: "domain", name: m.Domain}] = p.Survey.Domains[m.Domain] == m.UUID
		ours[object{"volume", p.Survey.PoolKey(m.Pool), m.Root}] = !p.Survey.Machines[m.UUID].ForeignDisk
	}
	for _, left := range p.old.Leftovers { // The run removes them first.
		for _, v := range left.Machine.Volumes() {
			ours[object{"volume", v.Pool, v.Name}] = true
		}
	}
	owners := map[object]string{}
	for _, other := range p.Others {
		for _, o := range p.objects(other) {
			owners[o] = other.Stack
		}
	}
	needed := map[object]bool{}
	for _, o := range p.objects(p.plan.Record) {
		switch {
		case needed[o]:
			p.refuse(fault.Permanent("two machines would have a %s named %s", o.kind, o.name).Try("rename a group or a machine"))
		case owners[o] != "":
			p.refuse(fault.Permanent("%s %s belongs to stack %s", o.kind, o.name, owners[o]).Try(provider.NameConflictRemedy))
		case p.present(o) && !ours[o]:
			p.refuse(provider.NotOwned(o.kind, o.name))
		}
		needed[o] = true
	}
}

func (p *planner) present(o object) bool {
	switch o.kind {
	case "network":
		return p.Survey.Networks[o.name].UUID != ""
	case "domain":
		return p.Survey.Domains[o.name] != ""
	}
	return p.Survey.Has(record.Volume{Pool: o.pool, Name: o.name})
}
