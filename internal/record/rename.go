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
	// A machine that came after a group also comes after the groups that its machines have moved to.
	newGroups := map[string][]string{}
	for id, name := range names {
		if !slices.Contains(newGroups[id.Group], name.Group) {
			newGroups[id.Group] = append(newGroups[id.Group], name.Group)
		}
	}
	for i, m := range next.Machines {
		after := slices.Clone(m.After)
		for _, group := range m.After {
			after = append(after, newGroups[group]...)
		}
		slices.Sort(after)
		next.Machines[i].After = slices.DeleteFunc(slices.Compact(after), func(group string) bool { return group == m.Group })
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

// Rename gives the renamed machines of a record the same settings under their new names.
func (s *Settings) Rename(old *Record, names map[spec.ID]Name) {
	var added []MachineSettings
	members := map[string]string{}
	for _, m := range old.Machines {
		name, renamed := names[m.ID]
		if own := s.Of(m.ID); renamed && own != nil {
			moved := *own
			moved.Group, moved.Keys = name.Group, []string{name.Key}
			added, members[m.Hostname] = append(added, moved), name.Hostname
		}
	}
	s.Machines = append(added, s.Machines...)
	for _, list := range s.Inventory.Groups {
		for i, member := range list {
			list[i] = cmp.Or(members[member], member)
		}
	}
}
