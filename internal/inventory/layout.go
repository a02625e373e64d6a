package inventory

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/stack"
)

// plainName matches names without any character that Ansible reads as a range, a port, a section or a comment.
var plainName = regexp.MustCompile(`^\w[\w.-]*$`)

// layout is the inventory in Ansible's own terms, in the order in which every format writes it.
type layout struct {
	groups []*group
	vars   []field
}

type group struct {
	name     string
	hosts    []host
	children []string
	vars     []field
}

type host struct {
	name string
	vars []field
}

// field is a variable, or any other entry of an ordered map.
type field struct {
	name  string
	value *yaml.Node
}

func (inv Inventory) layout() (layout, error) {
	if err := inv.check(); err != nil {
		return layout{}, err
	}
	members := map[string][]Host{}
	for _, h := range inv.Hosts {
		members[h.Group] = append(members[h.Group], h)
	}
	var l layout
	logins := inv.logins()
	for _, name := range inv.Groups {
		g, err := inv.machineGroup(name, members[name], logins)
		if err != nil {
			return layout{}, err
		}
		l.groups = append(l.groups, g)
	}
	for _, name := range slices.Sorted(maps.Keys(inv.Extra)) {
		g, seen := &group{name: name}, map[string]bool{}
		for _, member := range inv.Extra[name] {
			switch {
			case seen[member]:
			case inv.hasGroup(member):
				g.children = append(g.children, member)
			default:
				g.hosts = append(g.hosts, host{name: member})
			}
			seen[member] = true
		}
		l.groups = append(l.groups, g)
	}
	var err error
	l.vars, err = withVars(nil, inv.Vars)
	return l, err
}

// machineGroup builds one of the stack's groups. If all its machines have the same login settings, they become group variables,
// which keeps the host lines short. They never go on `all`, where they would also apply to the hosts of any other inventory that is
// used with this one.
func (inv Inventory) machineGroup(name string, members []Host, logins logins) (*group, error) {
	g := &group{name: name}
	shared := !slices.ContainsFunc(members, func(h Host) bool { return inv.loginOf(h) != inv.loginOf(members[0]) })
	if shared && len(members) > 0 {
		g.vars = without(logins.vars(inv.loginOf(members[0])), inv.Vars)
	}
	for _, h := range members {
		var vars []field
		if h.Address.IsValid() {
			vars = append(vars, field{"ansible_host", text(h.Address.String())})
		}
		vars = append(vars, field{"index", number(strconv.Itoa(h.Index))})
		if !shared {
			vars = append(vars, logins.vars(inv.loginOf(h))...)
		}
		vars, err := withVars(without(vars, inv.Vars), h.Vars)
		if err != nil {
			return nil, err
		}
		g.hosts = append(g.hosts, host{h.Name, vars})
	}
	return g, nil
}

// without removes Drover's variables that the user has also set. Otherwise Drover's host or group variable would override the user's
// variable on `all`.
func without(defaults []field, vars stack.Vars) []field {
	return slices.DeleteFunc(defaults, func(f field) bool { return vars[f.name] != nil })
}

// withVars adds the user's variables, which replace Drover's of the same name.
func withVars(defaults []field, vars stack.Vars) ([]field, error) {
	fields := without(defaults, vars)
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !plainName.MatchString(name) {
			return nil, badName("variable", name)
		}
		value, err := parseValue(vars[name])
		if err != nil {
			return nil, fault.Permanent("the value of %s is not JSON", name)
		}
		fields = append(fields, field{name, value})
	}
	return fields, nil
}

func badName(kind, name string) error {
	return fault.Permanent("%q cannot name a %s in Ansible", name, kind).Try("use letters, digits and underscores")
}

func (inv Inventory) hasGroup(name string) bool {
	_, extra := inv.Extra[name]
	return extra || slices.Contains(inv.Groups, name)
}

// check refuses what Ansible would reject or misread.
func (inv Inventory) check() error {
	extra := slices.Sorted(maps.Keys(inv.Extra))
	groups, hosts := map[string]bool{"all": true}, map[string]bool{}
	for _, name := range slices.Concat(inv.Groups, extra) {
		switch {
		case !plainName.MatchString(name):
			return badName("group", name)
		case groups[name]:
			return fault.Permanent("there is already a group named %s", name).Try("give the group another name")
		}
		groups[name] = true
	}
	for _, h := range inv.Hosts {
		switch {
		case !plainName.MatchString(h.Name):
			return badName("host", h.Name)
		case hosts[h.Name]:
			return fault.Permanent("two machines are named %s", h.Name)
		case !slices.Contains(inv.Groups, h.Group):
			return fault.Permanent("%s is in the unknown group %q", h.Name, h.Group)
		}
		if err := checkSSHValues(h.ProxyCommand); err != nil {
			return err
		}
		hosts[h.Name] = true
	}

	// Look for cycles with a depth-first search. finished is false for the groups on the current path.
	finished := map[string]bool{}
	var walk func(name string) error
	walk = func(name string) error {
		if done, seen := finished[name]; done {
			return nil
		} else if seen {
			return fault.Permanent("group %s contains itself", name).Try("remove the cycle from inventory.groups")
		}
		finished[name] = false
		for _, member := range inv.Extra[name] {
			if !hosts[member] && !inv.hasGroup(member) {
				return fault.Permanent("%q, in group %s, is neither a group nor a machine", member, name).Try("correct it under inventory.groups")
			}
			if err := walk(member); err != nil {
				return err
			}
		}
		finished[name] = true
		return nil
	}
	for _, name := range extra {
		if err := walk(name); err != nil {
			return err
		}
	}
	return checkSSHValues(inv.KeyFile, inv.KnownHostsFile, inv.ProxyCommand)
}
