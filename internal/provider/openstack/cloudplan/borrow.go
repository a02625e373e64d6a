package cloudplan

import (
	"maps"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

type resource interface{ Common() Resource }

// borrow returns the one object with that ID or name. If there is none, or several, it refuses the plan. kind is the noun that
// the openstack command uses, such as "server group".
func borrow[T resource](p planner, kind, name string, among []T) (found T) {
	if name == "" {
		return found
	}
	var ids []string
	for _, candidate := range among {
		switch r := candidate.Common(); name {
		case r.ID:
			return candidate
		case r.Name:
			found, ids = candidate, append(ids, r.ID)
		}
	}
	if len(ids) == 1 {
		return found
	}
	if len(ids) == 0 {
		p.Refuse(fault.Permanent("the cloud has no %s %q", kind, name).Try("`openstack %s list` lists them", kind))
	} else {
		slices.Sort(ids)
		p.Refuse(fault.Permanent("%s %q is ambiguous: the cloud has %d of that name", kind, name, len(ids)).
			Try("give one's ID: %s", strings.Join(ids, ", ")))
	}
	var none T
	return none
}

// checkFree checks a borrowed object that only one server can use: a port, a volume or a floating IP. It refuses the plan if
// Drover created the object for a machine, or if something else uses it or is about to.
func (p planner) checkFree(hostname, kind, name string, r Resource) {
	if r.ID == "" {
		return
	}
	for _, m := range p.Old.Machines {
		ids := p.cloud.Servers[m.UUID].IDs
		own := slices.Concat(slices.Collect(maps.Values(ids.Volumes)), ids.Ports, ids.Leftovers)
		if m.Hostname != hostname { // a machine may borrow its own floating IP, which Drover then keeps
			own = append(own, ids.FloatingIP)
		}
		if slices.Contains(own, r.ID) && r.ID != m.Server.Port {
			p.Refuse(fault.Permanent("%s: %s %s cannot be borrowed, since Drover made it for %s and removes it with that machine", hostname, kind, name, m.Hostname).
				Try("name another one; to keep a volume's data, borrow a clone of it"))
			return
		}
	}
	user := r.User
	if slices.ContainsFunc(p.Old.Machines, func(m record.Machine) bool { return m.Server != nil && m.Server.SlotID == r.SlotID }) {
		user = ""
	}
	claim := func(owner string, machines []record.Machine) {
		for _, m := range machines {
			if m.Server != nil && slices.Contains([]string{m.Server.Port, m.Server.BootVolume, m.Server.FloatingIP}, r.ID) {
				user = m.Hostname + " of stack " + owner
			}
		}
	}
	claim(p.Stack.Name, p.Next.Machines)
	for _, other := range p.Others {
		claim(other.Stack, other.Machines)
	}
	if user != "" {
		p.Refuse(fault.Permanent("%s: %s %s is in use by %s", hostname, kind, name, user).Try("free it, or name another one in the stack file"))
	}
}
