package stack

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-vm/drover/internal/cloudinit"
	"github.com/drover-vm/drover/internal/ipv4"
)

// ConfiguredNIC is what `network_config` fixes for an interface, and the stack file does not. A new machine gets these values.
type ConfiguredNIC struct {
	Address netip.Addr
	MAC     MAC
}

// wiring is one of a machine's interfaces, with its network and its entry in `network_config`.
type wiring struct {
	NIC
	network Network
	// key is the network's key in the stack file.
	key string
	// fixed is the address that the stack file gives it.
	fixed netip.Addr
	entry *cloudinit.Interface
}

// takeNetworkConfig sets m.Configured from the machine's `network_config`, and reports where the two disagree.
func (l *loader) takeNetworkConfig(s *Stack, m *Machine, n *node) {
	d := l.loaded[n].document
	if d == nil || d.network.Disabled || m.Guest != CloudInit || m.Addressing == Static {
		return
	}
	var all []wiring
	for i, nic := range m.interfaces() {
		w := wiring{NIC: nic, network: s.Network, key: "network", fixed: nic.Address}
		if i > 0 {
			w.network, w.key = s.Networks[nic.Network], "networks."+nic.Network
		}
		if nic.AddressOffset > 0 && w.network.CIDR.IsValid() {
			w.fixed = ipv4.Add(w.network.CIDR.Addr(), nic.AddressOffset)
		}
		all = append(all, w)
	}
	matchInterfaces(all, d.network.Interfaces, m.Firmware)

	say := func(to *Problems, line int, format string, args ...any) {
		l.inDocument(to, n, d, &syntaxError{line, fmt.Sprintf(format, args...)})
	}
	if primary := all[0].entry; primary == nil || !primary.DHCP && len(primary.Addresses) == 0 {
		say(&l.warnings, 0, "it gives the primary interface no IPv4 address and no DHCP, so Drover may not reach the guest")
	} else if names := primaryNames[m.Firmware]; m.XML == "" && slotName.MatchString(primary.Name) && !slices.Contains(names, primary.Name) {
		say(&l.warnings, primary.Line, "with %s firmware, a guest names its first interface %s or eth0, not %s: rename it, or select it with `match`", m.Firmware, names[0], primary.Name)
	}
	m.Configured = make([]ConfiguredNIC, len(all))
	for i, w := range all {
		if w.entry == nil {
			continue
		}
		if mac, err := parseMAC(w.entry.MAC); w.MAC == "" && err == nil {
			m.Configured[i].MAC = mac
		} else if w.MAC == "" && w.entry.MAC != "" {
			say(&l.problems, w.entry.Line, "the MAC of this interface %v", err)
		}
		// With DHCP, the guest also has the address that Drover assigns.
		if w.entry.DHCP || len(w.entry.Addresses) == 0 || w.hasFixed(w.entry) {
			continue
		}
		address := w.entry.Addresses[max(0, slices.IndexFunc(w.entry.Addresses, w.inSubnet))]
		// Drover never connects to an extra interface, so a mismatch there only makes the inventory wrong.
		severity, cidr := &l.problems, w.network.CIDR
		if i > 0 {
			severity = &l.warnings
		}
		switch {
		case w.fixed.IsValid():
			say(severity, address.Line, "the address is %s, but the stack file gives %s the address %s: make them the same", address.Addr(), m.Hostname, w.fixed)
		case cidr.IsValid() && !w.inSubnet(address):
			say(severity, address.Line, "the address %s is outside %s.cidr, %s: change one of the two", address.Addr(), w.key, cidr)
		case cidr.IsValid() || w.network.Borrowed():
			m.Configured[i].Address = address.Addr()
		case i == 0 && int(address.Addr().As4()[3]) != w.AddressOffset:
			say(severity, address.Line, "the static address %s needs a network with its subnet: set `network.cidr: %s`, or borrow such a network with network.existing or network.bridge",
				address.Addr(), address.Masked())
		}
	}
}

// slotName matches the names that a guest derives from an interface's place on the PCI bus.
var slotName = regexp.MustCompile(`^(ens[0-9]+|eno[0-9]+|enp[0-9]+s[0-9]+)$`)

// primaryNames are the names that libvirt's layout of the PCI bus gives the first interface. The first of each is the usual one.
var primaryNames = map[Firmware][]string{BIOS: {"ens3", "enp0s3"}, UEFI: {"enp1s0"}}

func (w wiring) inSubnet(a cloudinit.Address) bool { return w.network.CIDR.Contains(a.Addr()) }

func (w wiring) hasFixed(entry *cloudinit.Interface) bool {
	return slices.ContainsFunc(entry.Addresses, func(a cloudinit.Address) bool { return a.Addr() == w.fixed })
}

// numberOf returns the position of the interface that a guest gives a name, or -1 if the name does not tell.
func numberOf(name string, firmware Firmware) int {
	if slices.Contains(primaryNames[firmware], name) {
		return 0
	}
	if number, err := strconv.Atoi(strings.TrimPrefix(name, "eth")); err == nil {
		return number
	}
	return -1
}

// matchInterfaces finds the entry of each interface: by its MAC or name, else its address, else its subnet, and else by its place in the order.
func matchInterfaces(all []wiring, entries []cloudinit.Interface, firmware Firmware) {
	taken := make([]bool, len(entries))
	for _, matches := range []func(wiring, *cloudinit.Interface) bool{
		func(w wiring, e *cloudinit.Interface) bool {
			return e.MAC != "" && e.MAC == string(w.MAC) || numberOf(e.Name, firmware) >= 0
		},
		wiring.hasFixed,
		func(w wiring, e *cloudinit.Interface) bool { return slices.ContainsFunc(e.Addresses, w.inSubnet) },
		func(wiring, *cloudinit.Interface) bool { return true },
	} {
		for i := range all {
			for j := range entries {
				w, e := &all[i], &entries[j]
				number := numberOf(e.Name, firmware)
				forAnother := e.MAC != "" && w.MAC != "" && e.MAC != string(w.MAC) || number >= 0 && number != i
				if w.entry == nil && !taken[j] && !forAnother && matches(*w, e) {
					w.entry, taken[j] = e, true
				}
			}
		}
	}
}
