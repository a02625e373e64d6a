package stack

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// unit is the machines that have the same merged keys: a counted group, or one machine.
type unit struct {
	group string
	// node has the merged keys. Its own place is the group's or the machine's.
	node     *node
	settings Settings
	// machines is empty for a group that has none, whose keys are checked all the same.
	machines []Machine
}

// who names the unit in a message about a key that it may have inherited.
func (u unit) who() string {
	if len(u.machines) == 1 && u.machines[0].Name != "" {
		return "machine " + u.machines[0].Name
	}
	return "group " + u.group
}

// groups lists the stack's machines. sshKey is the public half of ssh.key.
func (l *loader) groups(s *Stack, root *node, sshKey string) []unit {
	defaults, groups := root.at("defaults"), root.at("groups").entries()
	if len(groups) == 0 {
		l.problem(place(root, "groups"), "the stack needs a group, such as `groups: {box: {image: debian-12}}`")
	}
	l.checkSize(defaults, groups)
	var units []unit
	for _, own := range groups {
		if l.halted {
			return nil
		}
		group := Group{Name: own.name, Counted: own.has("count")}
		for _, u := range l.units(s.Name, l.inherit(defaults, own), sshKey) {
			group.Machines = append(group.Machines, u.machines...)
			units = append(units, u)
		}
		s.Groups = append(s.Groups, group)
	}
	return units
}

func machineCount(group *node) int {
	switch count := group.at("count"); {
	case group.has("machines"):
		return len(group.at("machines").entries())
	case count.sound():
		return int(count.value.Int())
	}
	return 1
}

// checkSize refuses a stack that is too large before any work is done for each machine.
func (l *loader) checkSize(defaults *node, groups []*node) {
	shared, machines, settings := defaults.size(), 0, 0
	for i, group := range groups {
		count, named := machineCount(group), group.at("machines").size()
		machines += count
		settings += max(count, 1)*(shared+group.size()-named) + named
		switch {
		case machines > MaxMachines || i >= MaxMachines:
			l.halt(group, "takes the stack past the limit of %d machines or groups", MaxMachines)
			return
		case settings > maxSettings:
			l.halt(group, "takes the machines, each with all that it inherits, past the limit of %d values", maxSettings)
			return
		}
	}
}

func (l *loader) units(stack string, group *node, sshKey string) []unit {
	if group.has("count") && group.has("machines") {
		l.problem(group.at("count"), "a group has either count or machines; null removes one")
	}
	named := group.at("machines").entries()
	if len(named) == 0 {
		count := machineCount(group)
		u := l.unit(group.name, group, count == 0, sshKey)
		for i := range count {
			m := Machine{Index: i, Hostname: stack + "-" + group.name, Settings: shifted(u.settings, i, nil)}
			if group.has("count") {
				m.Hostname += fmt.Sprintf("-%d", i)
			}
			u.machines = append(u.machines, m)
		}
		return []unit{u}
	}
	var units []unit
	for i, own := range named {
		if strings.Trim(own.name, "0123456789") == "" {
			l.problem(own, "a machine's name needs a letter")
		}
		u := l.unit(group.name, l.inherit(group, own), false, sshKey)
		u.machines = []Machine{{Index: i, Name: own.name, Hostname: own.name, Settings: shifted(u.settings, i, own)}}
		units = append(units, u)
	}
	return units
}

// shifted moves the offsets that a machine inherits by its index. own is nil unless it is named.
func shifted(s Settings, index int, own *node) Settings {
	if s.AddressOffset > 0 && !own.has("address_offset") {
		s.AddressOffset += index
	}
	s.NICs = slices.Clone(s.NICs)
	for i := range s.NICs {
		if s.NICs[i].AddressOffset > 0 && !own.has("nics") {
			s.NICs[i].AddressOffset += index
		}
	}
	return s
}

// unit decodes merged keys, and fills in the defaults that depend on other keys.
func (l *loader) unit(group string, n *node, idle bool, sshKey string) unit {
	l.idle = idle
	s := decode[Settings](l, n)
	l.idle = false

	user, wait := "drover", WaitProvisioned
	if n.has("ignition") {
		s.Guest, wait = cmp.Or(s.Guest, Ignition), WaitStarted
	}
	switch s.Guest = cmp.Or(s.Guest, CloudInit); s.Guest {
	case Ignition:
		user = "core"
	case NoGuest:
		user, wait = "", WaitStarted
	}
	s.User, s.Wait = cmp.Or(s.User, user), cmp.Or(s.Wait, wait)
	if s.AuthorizedKeys != nil {
		s.AuthorizedKeys = withKey(s.AuthorizedKeys, sshKey)
	}
	// Of an address and an offset, the one given nearer to the machine holds.
	if address, offset := n.at("address"), n.at("address_offset"); address != nil && offset != nil {
		switch by := cmp.Compare(nearness(address), nearness(offset)); by {
		case 0:
			l.problem(offset, "give either address or address_offset")
			fallthrough
		case 1:
			s.AddressOffset = 0
		default:
			s.Address = netip.Addr{}
		}
	}
	u := unit{group: group, node: n, settings: s}
	u.setRoleDefaults()
	return u
}

// nearness rises from the defaults through a group to a named machine.
func nearness(n *node) int {
	if n.parent == nil {
		return 0
	}
	return 1 + nearness(n.parent)
}
