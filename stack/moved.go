package stack

import "slices"

// Move says that a group or a machine had another name. At least one of Group and Hostname is set.
// Both are set if the new name fits both, as it does for a group with a single machine.
type Move struct {
	// From is the former name, as the file gives it. Only the stack's record can tell whether that was a group or a machine.
	From string
	// Group is the group that has the new name. Hostname is the full hostname of the machine that has it.
	Group, Hostname string
}

// checkMoved checks `moved`, and fills in Stack.Moved.
func (c *checker) checkMoved() {
	moved, hosts := c.root.at("moved"), map[string]bool{}
	choices := slices.Clone(c.groupNames)
	for _, group := range c.stack.Groups {
		for _, m := range group.Machines {
			hosts[m.Hostname], choices = true, append(choices, m.Hostname)
		}
	}
	hostname := func(name string) string {
		for _, full := range []string{name, c.stack.Name + "-" + name} {
			if hosts[full] {
				return full
			}
		}
		return ""
	}
	inUse := func(name string) bool { return c.isGroup(name) || hostname(name) != "" }
	later := decode[map[string]string](c.loader, moved)
	for _, entry := range moved.entries() {
		// A name may have changed several times, as in {a: b, b: c}. The limit ends a cycle.
		to := entry.text()
		for range min(len(later), maxRenames) {
			if !inUse(to) && later[to] != "" {
				to = later[to]
			}
		}
		move := Move{From: entry.name, Hostname: hostname(to)}
		if c.isGroup(to) {
			move.Group = to
		}
		// A machine may keep its hostname, while its group or its place in the group changes.
		keepsHostname := move.Hostname != "" && hostname(move.From) == move.Hostname
		switch {
		case !entry.valid():
		case !inUse(to):
			c.problem(entry, "must give a present name, but there is no group or machine %q%s", truncate(to), suggest(to, choices))
		case inUse(move.From) && !keepsHostname:
			c.problem(entry, "%s is still the name of a group or a machine: write `OLD: NEW`; to use an old name again, run `drover up`, and then remove this entry", move.From)
		default:
			c.stack.Moved = append(c.stack.Moved, move)
		}
	}
}

// maxRenames is how many entries of `moved` may lead to a present name.
const maxRenames = 32
