package stack

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// machineSet is a set of machines that have the same merged keys: a group with `count`, or a single machine.
type machineSet struct {
	group string
	// node has the merged keys. Its file and line are those of the group, or of the named machine.
	node     *node
	settings Settings
	// machines is empty for a group with no machines. The keys of such a group are still checked.
	machines []Machine
	// uses has each {output: GROUP.NAME} among the keys.
	uses []*node
}

// describe returns "group NAME" or "machine NAME". A message about an inherited key uses it to say who is affected.
func (ms machineSet) describe() string {
	if len(ms.machines) == 1 && ms.machines[0].Name != "" {
		return "machine " + ms.machines[0].Name
	}
	return "group " + ms.group
}

// groups fills s.Groups, and returns the stack's machine sets. sshKey is the public key of ssh.key.
func (l *loader) groups(s *Stack, root *node, sshKey string) []machineSet {
	defaults, groups := root.at("defaults"), root.at("groups").entries()
	if len(groups) == 0 {
		l.problem(childOrSelf(root, "groups"), "the stack needs a group, such as `groups: {box: {image: debian-12}}`")
	}
	l.checkSize(defaults, groups)
	var machineSets []machineSet
	for _, own := range groups {
		if l.halted {
			return nil
		}
		group := Group{Name: own.name, Counted: own.has("count")}
		for _, ms := range l.machineSets(s.Name, l.inherit(defaults, own), sshKey) {
			for i := range ms.machines {
				l.takeNetworkConfig(s, &ms.machines[i], ms.node.at("network_config"))
			}
			group.Machines = append(group.Machines, ms.machines...)
			machineSets = append(machineSets, ms)
		}
		s.Groups = append(s.Groups, group)
	}
	return machineSets
}

func machineCount(group *node) int {
	switch count := group.at("count"); {
	case group.has("machines"):
		return len(group.at("machines").entries())
	case count.valid():
		return int(count.value.Int())
	}
	return 1
}

// checkSize refuses a stack that is too large. It runs before any work is done for each machine.
func (l *loader) checkSize(defaults *node, groups []*node) {
	shared, machines, settings := defaults.size(), 0, 0
	for i, group := range groups {
		count, named := machineCount(group), group.at("machines").size()
		machines += count
		settings += max(count, 1)*(shared+group.size()-named) + named
		switch {
		case machines > MaxMachines || i >= MaxMachines:
			l.halt(group, "makes the stack exceed the limit of %d machines or groups", MaxMachines)
			return
		case settings > maxSettings:
			l.halt(group, "makes the stack exceed the limit of %d values, where an inherited value counts once for each machine", maxSettings)
			return
		}
	}
}

func (l *loader) machineSets(stack string, group *node, sshKey string) []machineSet {
	if group.has("count") && group.has("machines") {
		l.problem(group.at("count"), "a group cannot have both count and machines: remove one, or set it to null")
	}
	named := group.at("machines").entries()
	if len(named) == 0 {
		count := machineCount(group)
		ms := l.machineSet(group.name, group, count == 0, sshKey)
		for i := range count {
			m := Machine{Index: i, Hostname: stack + "-" + group.name, Settings: withOwnOffsets(ms.settings, i, nil)}
			if group.has("count") {
				m.Hostname += fmt.Sprintf("-%d", i)
			}
			ms.machines = append(ms.machines, m)
		}
		return []machineSet{ms}
	}
	var machineSets []machineSet
	for i, own := range named {
		if strings.Trim(own.name, "0123456789") == "" {
			l.problem(own, "a machine's name needs a letter")
		}
		ms := l.machineSet(group.name, l.inherit(group, own), false, sshKey)
		ms.machines = []Machine{{Index: i, Name: own.name, Hostname: own.name, Settings: withOwnOffsets(ms.settings, i, own)}}
		machineSets = append(machineSets, ms)
	}
	return machineSets
}

// withOwnOffsets adds a machine's index to each address_offset that the machine inherits.
// own holds a named machine's own keys, and is nil for any other machine.
func withOwnOffsets(s Settings, index int, own *node) Settings {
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

// machineSet decodes merged keys, and fills in the defaults that depend on other keys.
func (l *loader) machineSet(group string, n *node, emptyGroup bool, sshKey string) machineSet {
	l.emptyGroup, l.uses = emptyGroup, nil
	s := decode[Settings](l, n)
	s.Packages, s.LocalPackages = l.splitPackages(s.Packages, n.at("packages"))
	s.Bake.Packages, s.Bake.LocalPackages = l.splitPackages(s.Bake.Packages, n.at("bake", "packages"))
	l.emptyGroup = false
	for _, use := range l.uses {
		if producer := producerOf(use); !slices.Contains(s.After, producer) {
			s.After = append(s.After, producer)
		}
	}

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
	switch l.overridden(n, "address", "address_offset") {
	case "address":
		s.Address = netip.Addr{}
	case "address_offset":
		s.AddressOffset = 0
	}
	switch l.overridden(n, "host", "placement") {
	case "host":
		s.Host = ""
	case "placement":
		s.Placement = ""
	}
	ms := machineSet{group: group, node: n, settings: s, uses: l.uses}
	ms.setRoleDefaults()
	return ms
}

// overridden returns the one of two alternative keys that does not count, or "" unless both are set.
// The more specific level wins: machine, then group, then defaults. Setting both on one level is an error.
func (l *loader) overridden(n *node, first, second string) string {
	a, b := n.at(first), n.at(second)
	switch {
	case a == nil || b == nil:
		return ""
	case nestingDepth(a) < nestingDepth(b):
		return first
	case nestingDepth(a) == nestingDepth(b):
		l.problem(b, "give either %s or %s", first, second)
	}
	return second
}

// nestingDepth returns how deep in the file n was written. A key under defaults is the least deep, and a named machine's key is the deepest.
func nestingDepth(n *node) int {
	if n.parent == nil {
		return 0
	}
	return 1 + nestingDepth(n.parent)
}
