package terraform

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/provider"
)

// wire is a network of the stack.
type wire struct {
	// key is its name under `networks`, and empty for the primary one.
	key  string
	keys networkKeys
	// own is nil if it is borrowed.
	own *network
}

// attachment is what an interface is on: a libvirt network, or else a bridge.
type attachment struct{ network, bridge string }

// attachmentOf lets a host's device pass for a bridge, which is the nearest that a stack file has.
func attachmentOf(nic provider.NICInfo) attachment {
	return attachment{nic.Network, cmp.Or(nic.Bridge, nic.Device)}
}

// layWires makes a network of the stack from each one that the state has or its machines are on.
// The primary one is where most machines have their first interface.
func (d *draft) layWires() {
	var all, firsts []attachment
	for _, m := range d.machines {
		for i, nic := range m.NICs {
			if on := attachmentOf(nic); on != (attachment{}) {
				if all = append(all, on); i == 0 {
					firsts = append(firsts, on)
				}
			}
			if nic.Device != "" {
				d.warn("domain %s is on the device %s through macvtap, which the stack file gives as a bridge: name a real one before you add or replace machines", m.Name, nic.Device)
			}
		}
	}
	for _, i := range d.state.networks {
		if n := d.networks[i.Name]; n.obstacle(false) == "" {
			all = append(all, attachment{network: n.Name})
		} else if !slices.Contains(all, attachment{network: n.Name}) {
			d.list(Leave, "network", n.Name, i, n.obstacle(false))
		}
	}
	if primary, count := commonest(firsts, func(a attachment) attachment { return a }); count > 0 {
		all = slices.Insert(all, 0, primary)
	}
	taken := namespace{}
	for i, on := range all {
		if d.wires[on] != nil {
			continue
		}
		w := d.wire(on, i == 0)
		if d.wires[on] = w; i == 0 {
			d.primary, d.file.Network = w, w.keys
		} else {
			w.key = taken.claim(on.network+on.bridge, maxLabel)
			d.file.Networks.add(w.key, w.keys)
		}
	}
}

func (d *draft) wire(on attachment, primary bool) *wire {
	w, n := &wire{keys: networkKeys{Existing: on.network, Bridge: on.bridge}}, d.networks[on.network]
	if n == nil {
		return w
	}
	if why := n.obstacle(primary); why != "" {
		d.list(Borrow, "network", n.Name, n.from, why)
		return w
	}
	d.list(Adopt, "network", n.Name, n.from, "")
	w.own, w.keys = n, networkKeys{MTU: n.MTU}
	if !n.Host.IsValid() {
		return w
	}
	subnet := n.Host.Masked()
	w.keys.CIDR, w.keys.Mode, w.keys.Domain = subnet.String(), unless(cmp.Or(n.Forward, "isolated"), "nat"), strings.TrimSuffix(n.Domain, ".")
	for _, address := range slices.SortedFunc(maps.Keys(n.Reservations), netip.Addr.Compare) {
		if subnet.Contains(address) && !d.macs[n.Reservations[address]] {
			w.keys.Reserved = append(w.keys.Reserved, address)
		}
	}
	if !n.DHCP {
		d.warn("network %s has no DHCP, so Drover may not know its machines' addresses: list them under `reserved` before you add machines", n.Name)
	}
	return w
}

// obstacle says why the stack cannot own the network, or returns "".
func (n *network) obstacle(primary bool) string {
	subnet := n.Host.Masked()
	switch {
	case n.from == nil:
		return notInState
	case n.sharedWith != "":
		return n.sharedWith + " uses it"
	case !slices.Contains([]string{"", "nat", "route"}, n.Forward):
		return "a stack's own network cannot have the mode " + n.Forward
	case !subnet.IsValid() && (primary || n.Forward != ""):
		return "it has no IPv4 subnet"
	case subnet.IsValid() && (subnet.Bits() < 8 || subnet.Bits() > 30 || n.Host.Addr() != subnet.Addr().Next()):
		return "a stack's own network is from a /8 to a /30, with the host at its first address"
	}
	return ""
}

// assigns reports whether Drover keeps track of an address on the wire.
func (w *wire) assigns(address netip.Addr) bool {
	return w != nil && w.own != nil && w.own.Host.Contains(address) && w.own.Host.Contains(address.Next()) && address.Compare(w.own.Host.Addr()) > 0
}
