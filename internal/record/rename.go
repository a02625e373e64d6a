package record

import (
	"cmp"
	"slices"

	"github.com/drover-vm/drover/internal/spec"
)

// Name is what the stack file calls a machine.
type Name struct {
	spec.ID
	Hostname string
}

// String returns the group and the hostname, as in "web/shop-web-0".
func (n Name) String() string { return n.Group + "/" + n.Hostname }

// Name returns the machine's name.
func (m *Machine) Name() Name { return Name{m.ID, m.Hostname} }

// Renamed returns a copy of the record in which the machines have new names. names is keyed by each machine's present ID.
// Domains and volumes keep their names, because libvirt cannot rename a volume or a running domain.
func (r *Record) Renamed(names map[spec.ID]Name) *Record {
	next, hostnames := *r, map[string]string{}
	var rename func(Machine, Name) Machine
	rename = func(m Machine, name Name) Machine {
		if m.Replaces != nil {
			m.Replaces = new(rename(*m.Replaces, name))
		}
		hostnames[m.UUID] = name.Hostname
		m.FirstHostname, m.ID, m.Hostname = cmp.Or(m.FirstHostname, m.Hostname), name.ID, name.Hostname
		return m
	}
	next.Machines, next.Groups = slices.Clone(r.Machines), slices.Clone(r.Groups)
	for i, m := range r.Machines {
		if name, ok := names[m.ID]; ok {
			next.Machines[i] = rename(m, name)
			if !slices.Contains(next.Groups, name.Group) {
				next.Groups = append(next.Groups, name.Group)
			}
		}
	}
	next.Snapshots = slices.Clone(r.Snapshots)
	for i := range next.Snapshots {
		shapes := slices.Clone(next.Snapshots[i].Machines)
		for j := range shapes {
			shapes[j].Hostname = cmp.Or(hostnames[shapes[j].UUID], shapes[j].Hostname)
		}
		next.Snapshots[i].Machines = shapes
	}
	return &next
}
