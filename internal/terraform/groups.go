package terraform

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-vm/drover/stack"
)

// moduleKey matches the index of a module that has count or for_each.
var moduleKey = regexp.MustCompile(`\[("(?:[^"\\]|\\.)*"|\d+)\]`)

// block identifies the resource block in the configuration, ignoring all indexes. It returns the name of the innermost module, and
// the resource's address.
func (i *instance) block() (module, resource string) {
	parts := strings.Split(moduleKey.ReplaceAllString(i.module, ""), ".")
	return parts[len(parts)-1], moduleKey.ReplaceAllString(i.resourceAddress(), "")
}

// indexes returns the instance's keys: those of its modules, then its own.
func (i *instance) indexes() []string {
	var keys []string
	for _, match := range moduleKey.FindAllStringSubmatch(i.address(), -1) {
		keys = append(keys, match[1])
	}
	return keys
}

// group creates one group for each resource block. A resource in a module gets the module's name, because its own name is usually
// just "vm" or "this".
func (d *draft) group(members []*member) {
	var blocks []string
	byBlock, inModule := map[string][]*member{}, map[string]int{}
	for _, m := range members {
		module, block := m.from.block()
		if byBlock[block] == nil {
			blocks = append(blocks, block)
			inModule[module]++
		}
		byBlock[block] = append(byBlock[block], m)
	}
	// In a group with `count`, a hostname is STACK-GROUP-INDEX. The group's name must leave room for the other two.
	taken, maxLength := groupNames(), max(maxLabel-len(d.file.Name+"--2000"), 4)
	for _, block := range blocks {
		group := byBlock[block]
		name, _ := group[0].from.block()
		if name == "" || inModule[name] > 1 {
			name += " " + group[0].from.resource
		}
		slices.SortStableFunc(group, func(a, b *member) int { return cmp.Compare(a.index(), b.index()) })
		d.file.Groups.add(taken.claim(name, maxLength), d.groupKeys(group))
		d.members = append(d.members, group...)
	}
}

// index returns the machine's `count` index, or -1 if it has none.
func (m *member) index() int {
	index, err := strconv.Atoi(strings.Join(m.from.indexes(), " "))
	if err != nil {
		return -1
	}
	return index
}

// groupKeys describes a group with `count` if its machines are identical, and otherwise lists them under `machines`.
func (d *draft) groupKeys(group []*member) machineKeys {
	// `up` may have no way to learn an address that Drover does not assign, so it must not wait for one.
	if slices.ContainsFunc(group, func(m *member) bool { return m.keys.Address == "" }) {
		for _, m := range group {
			if m.keys.Guest != string(stack.NoGuest) {
				m.keys.Wait = string(stack.WaitStarted)
			}
		}
	}
	if len(group) == 1 && len(group[0].from.indexes()) == 0 {
		return group[0].keys
	}
	keys, counted, consecutive := group[0].withoutAddresses(), true, true
	for i, m := range group {
		counted = counted && m.index() == i && m.portable && reflect.DeepEqual(m.withoutAddresses(), keys)
		consecutive = consecutive && m.keys.Address != "" && d.hostNumber(m) == d.hostNumber(group[0])+i
	}
	if counted {
		if keys.Count = new(int64(len(group))); consecutive {
			keys.AddressOffset = d.hostNumber(group[0])
		}
		return keys
	}
	keys = machineKeys{}
	for _, m := range group {
		keys.Machines.add(m.entry.Hostname, m.keys)
	}
	return keys
}

// withoutAddresses returns the machine's keys without its MACs and IP addresses. The record keeps those.
func (m *member) withoutAddresses() machineKeys {
	keys := m.keys
	keys.MAC, keys.Address, keys.NICs = "", "", nil
	for _, nic := range m.keys.NICs {
		keys.NICs = append(keys.NICs, nicKeys{Network: nic.Network})
	}
	return keys
}

// hostNumber returns the offset of the machine's address in the primary network. The machine must have an address there.
func (d *draft) hostNumber(m *member) int {
	number := func(a netip.Addr) int { return int(binary.BigEndian.Uint32(a.AsSlice())) }
	return number(m.entry.NICs[0].Address) - number(d.primary.own.Host.Masked().Addr())
}
