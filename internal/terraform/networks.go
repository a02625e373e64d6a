package terraform

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/provider"
)

// stackNetwork is a network as the stack will have it.
type stackNetwork struct {
	// key is its name under `networks`, and empty for the primary one.
	key  string
	keys networkKeys
	// own is the libvirt network if the stack adopts it, and nil if the stack only borrows it.
	own *network
}

// attachment is what an interface is connected to: a libvirt network or a bridge.
type attachment struct{ network, bridge string }

// attachmentOf treats a host device (macvtap) as a bridge, because that is the closest thing that a stack file can describe.
func attachmentOf(nic provider.NICInfo) attachment {
	return attachment{nic.Network, cmp.Or(nic.Bridge, nic.Device)}
}

// describeNetworks adds to the stack each network that is in the state, or that the state's machines are connected to. The primary
// network is the one where most machines have their first interface.
func (d *draft) describeNetworks() {
	var all, firsts []attachment
	for _, m := range d.machines {
		for i, nic := range m.NICs {
			if on := attachmentOf(nic); on != (attachment{}) {
				if all = append(all, on); i == 0 {
					firsts = append(firsts, on)
				}
			}
			if nic.Device != "" {
				d.warn("domain %s is on the device %s through macvtap, which the stack file lists as a bridge: replace it with a real bridge before you add or replace machines", m.Name, nic.Device)
			}
		}
	}
	for _, i := range d.state.networks {
		if n := d.networks[i.Name]; n.whyNotAdoptable(false) == "" {
			all = append(all, attachment{network: n.Name})
		} else if !slices.Contains(all, attachment{network: n.Name}) {
			d.list(Leave, "network", n.Name, i, n.whyNotAdoptable(false))
		}
	}
	if primary, count := mostCommon(firsts, func(a attachment) attachment { return a }); count > 0 {
		all = slices.Insert(all, 0, primary)
	}
	taken := namespace{}
	for i, on := range all {
		if d.stackNetworks[on] != nil {
			continue
		}
		sn := d.describeNetwork(on, i == 0)
		if d.stackNetworks[on] = sn; i == 0 {
			d.primary, d.file.Network = sn, sn.keys
		} else {
			sn.key = taken.claim(on.network+on.bridge, maxLabel)
			d.file.Networks.add(sn.key, sn.keys)
		}
	}
}

// describeNetwork decides whether the stack adopts or borrows a network, and returns its keys for the stack file.
func (d *draft) describeNetwork(on attachment, primary bool) *stackNetwork {
	sn, n := &stackNetwork{keys: networkKeys{Existing: on.network, Bridge: on.bridge}}, d.networks[on.network]
	if n == nil {
		return sn
	}
	if why := n.whyNotAdoptable(primary); why != "" {
		d.list(Borrow, "network", n.Name, n.from, why)
		return sn
	}
	d.list(Adopt, "network", n.Name, n.from, "")
	sn.own, sn.keys = n, networkKeys{MTU: n.MTU}
	if !n.Host.IsValid() {
		return sn
	}
	subnet := n.Host.Masked()
	sn.keys.CIDR, sn.keys.Mode, sn.keys.Domain = subnet.String(), omitDefault(cmp.Or(n.Forward, "isolated"), "nat"), strings.TrimSuffix(n.Domain, ".")
	for _, address := range slices.SortedFunc(maps.Keys(n.Reservations), netip.Addr.Compare) {
		if subnet.Contains(address) && !d.macs[n.Reservations[address]] {
			sn.keys.Reserved = append(sn.keys.Reserved, address)
		}
	}
	if !n.DHCP {
		d.warn("network %s has no DHCP, so Drover may not know its machines' addresses: list them under `reserved` before you add machines", n.Name)
	}
	return sn
}

// whyNotAdoptable says why the stack cannot own the network, or returns "".
func (n *network) whyNotAdoptable(primary bool) string {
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
		return "a stack's own network must be between a /8 and a /30, with the host at its first address"
	}
	return ""
}

// assigns reports whether Drover manages the address: the stack owns the network, and the address is in its subnet, after the host's
// address and before the broadcast address.
func (sn *stackNetwork) assigns(address netip.Addr) bool {
	return sn != nil && sn.own != nil && sn.own.Host.Contains(address) && sn.own.Host.Contains(address.Next()) && address.Compare(sn.own.Host.Addr()) > 0
}
