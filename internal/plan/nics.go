package plan

// This file plans the network interfaces of a machine that is kept.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// nicDifference says why an interface cannot stay as it is, or returns "".
func (p *planner) nicDifference(want spec.NIC, was record.NIC) string {
	switch nic := p.newNIC(want); {
	case nic.Network != was.Network:
		return fmt.Sprintf("network: %s -> %s", record.NetworkPath(was.Network), record.NetworkPath(nic.Network))
	case nic.Model != was.Model:
		return fmt.Sprintf("model: %q -> %q", was.Model, nic.Model)
	case nic.MAC != "" && nic.MAC != was.MAC:
		return fmt.Sprintf("mac: %s -> %s", was.MAC, nic.MAC)
	case nic.Address.IsValid() && !was.Address.IsValid():
		return "address: not fixed -> " + nic.Address.String()
	case nic.Address.IsValid() && nic.Address != was.Address:
		return fmt.Sprintf("address: %s -> %s", was.Address, nic.Address)
	}
	return ""
}

// nicConflict says why a machine cannot keep its interfaces, or returns "". The guest knows an interface by its MAC,
// so an interface cannot be removed and added again with the same one.
func (p *planner) nicConflict(want spec.Machine, old *record.Machine) string {
	for i, nic := range want.NICs[1:] {
		if j := slices.IndexFunc(old.NICs, func(was record.NIC) bool { return was.MAC == nic.MAC }); nic.MAC != "" && j >= 0 {
			if difference := p.nicDifference(nic, old.NICs[j]); difference != "" {
				return fmt.Sprintf("interface %d keeps its mac, but not its %s", i+1, difference)
			}
		}
	}
	return p.nicDifference(want.NICs[0], old.NICs[0])
}

// matchNICs returns, for each wanted interface, the index of the old interface that it is, or -1 if it is new.
// The primary interface always stays. An entry with a fixed MAC or address chooses first, since the others fit any interface on their network.
func (p *planner) matchNICs(want spec.Machine, old *record.Machine) []int {
	matches := append([]int{0}, slices.Repeat([]int{-1}, len(want.NICs)-1)...)
	for _, fixed := range []bool{true, false} {
		for i, nic := range want.NICs {
			if fixed != (nic.MAC != "" || nic.Address.IsValid() || nic.Offset > 0) {
				continue
			}
			for n := 0; n < len(old.NICs) && matches[i] < 0; n++ {
				j := (i + n) % len(old.NICs) // The search starts at the entry's own place.
				if !slices.Contains(matches, j) && p.nicDifference(nic, old.NICs[j]) == "" {
					matches[i] = j
				}
			}
		}
	}
	return matches
}

// keepNICs gives a machine's entry the wanted interfaces. One that has changed is removed, and added again.
func (p *planner) keepNICs(h *hardware, kept *record.Machine, want spec.Machine, old *record.Machine) {
	seen, matches := p.Survey.Machines[old.UUID], p.matchNICs(want, old)
	kept.KeepNICs(matches)
	for i, j := range matches {
		nic := &kept.NICs[i]
		if j < 0 {
			*nic = p.newNIC(want.NICs[i])
			// The MAC is new, even if the address is not. The guest may still have a device, settings or a snapshot with an earlier MAC.
			nic.Added, nic.MAC = true, cmp.Or(nic.MAC, hashedMAC(p.Nonce, old.UUID, i))
		}
		if j < 0 || slices.Contains(seen.LostNICs, old.NICs[j].MAC) {
			h.note("interface %d: added on %s", i, record.NetworkPath(nic.Network))
			// The guest configures the interfaces of its first boot only while it boots.
			h.NICs, h.needsRestart = append(h.NICs, *nic), h.needsRestart || !nic.Added
		}
	}
	for j := range old.NICs {
		if !slices.Contains(matches, j) {
			h.removedNICs, h.losesAddedNIC = append(h.removedNICs, j), h.losesAddedNIC || old.NICs[j].Added
		}
	}
}

// removeNICs adds a change for each interface that a kept machine loses, and still has.
func (p *planner) removeNICs(old *record.Machine, indexes []int) {
	for _, i := range indexes {
		if slices.Contains(p.Survey.Machines[old.UUID].RemovedNICs, i) {
			continue
		}
		reason := "on " + record.NetworkPath(old.NICs[i].Network)
		if address := old.NICs[i].Address; address.IsValid() {
			reason += ", " + address.String()
		}
		p.change(Change{Action: Remove, Kind: Interface, Name: fmt.Sprintf("%s/%d", old.Hostname, i), ID: nicID(old, i), Reasons: []string{reason}})
	}
}

func nicID(m *record.Machine, index int) string { return fmt.Sprintf("%s/%d", m.UUID, index) }

// NIC returns the index of the machine's interface that the change removes, or false if it removes none of them.
func (c Change) NIC(m *record.Machine) (int, bool) {
	for index := range m.NICs {
		if nicID(m, index) == c.ID {
			return index, true
		}
	}
	return 0, false
}
