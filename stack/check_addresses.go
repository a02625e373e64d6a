package stack

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"github.com/drover-vm/drover/internal/ipv4"
)

// anySubnet is a placeholder for the free /24 that the primary network will get if it has no cidr.
var anySubnet = netip.MustParsePrefix("0.0.0.0/24")

// networkUsage is a network, and the addresses that the machines use on it.
type networkUsage struct {
	Network
	key     string
	node    *node
	holders map[netip.Addr]string
	// wanted counts the interfaces that need one of its addresses.
	wanted int
}

// subnet returns the range that addresses are assigned from. The result is invalid if the network has no such range.
func (w *networkUsage) subnet() netip.Prefix {
	if w.key == "network" && !w.CIDR.IsValid() && !w.Borrowed() {
		return anySubnet
	}
	return w.CIDR
}

func (c *checker) checkInterfaces() {
	usages := map[string]*networkUsage{"": {Network: c.stack.Network, key: "network", node: c.root.at("network"), holders: map[netip.Addr]string{}}}
	for _, n := range c.root.at("networks").entries() {
		usages[n.name] = &networkUsage{Network: c.stack.Networks[n.name], key: n.key(), node: n, holders: map[netip.Addr]string{}}
	}
	names := slices.Sorted(maps.Keys(c.stack.Networks))
	macs := map[MAC]string{}
	for _, ms := range c.machineSets {
		nodes := append([]*node{ms.node}, ms.node.at("nics").entries()...)
		for _, n := range nodes[1:] {
			if name := n.at("network"); name.valid() && usages[name.text()] == nil {
				c.reject(name, "there is no network %q under networks%s", truncate(name.text()), suggest(name.text(), names))
			}
			if n.has("address") {
				c.refuseKeys(n, "give either address or address_offset", "address_offset")
			}
		}
		for _, m := range ms.machines {
			for i, nic := range m.interfaces() {
				macAt, addressAt := nodes[i].at("mac"), nodes[i].at("address")
				if len(m.Configured) > 0 {
					file := ms.node.at("network_config")
					nic.MAC, macAt = cmp.Or(nic.MAC, m.Configured[i].MAC), cmp.Or(macAt, file)
					nic.Address, addressAt = cmp.Or(nic.Address, m.Configured[i].Address), cmp.Or(addressAt, file)
				}
				if holder, taken := macs[nic.MAC]; taken {
					c.problem(macAt, "%s and %s would both have the MAC %s", holder, m.Hostname, nic.MAC)
				} else if nic.MAC != "" {
					macs[nic.MAC] = m.Hostname
				}
				w := usages[nic.Network]
				if w == nil || i > 0 && nic.Network == "" || w.node.has("cidr") && !w.CIDR.IsValid() {
					continue // already reported
				}
				if m.Addressing == Static && i == 0 && !w.subnet().IsValid() {
					c.problem(ms.node.at("addressing"), "static needs network.cidr, and usually its gateway and dns")
					continue
				}
				c.checkAddress(m, nic, nodes[i], addressAt, w)
			}
		}
	}
	for _, name := range append([]string{""}, names...) {
		w := usages[name]
		if subnet := w.subnet(); subnet.IsValid() && subnet.Bits() <= 30 && w.wanted > ipv4.Size(subnet)-3 {
			c.problem(cmp.Or(w.node.at("cidr"), c.root.at("groups")), "%d interfaces need an address, and a /%d has room for %d: give %s a larger cidr",
				w.wanted, subnet.Bits(), ipv4.Size(subnet)-3, w.key)
		}
	}
}

func (c *checker) checkAddress(m Machine, nic NIC, n, at *node, w *networkUsage) {
	if !w.Borrowed() || m.Addressing == Static {
		w.wanted++
	}
	subnet, address := w.subnet(), nic.Address
	switch {
	case address.IsValid():
		if !address.Is4() {
			c.problem(at, "%s: %s is not an IPv4 address", m.Hostname, address)
			return
		}
		if !w.CIDR.IsValid() && (!w.Borrowed() || m.Addressing == Static) {
			c.problem(at, "%s: a fixed address needs %s.cidr", m.Hostname, w.key)
			return
		}
	case nic.AddressOffset == 0:
		return
	case !subnet.IsValid():
		c.problem(n.at("address_offset"), "%s: an offset needs %s.cidr", m.Hostname, w.key)
		return
	default:
		address, at = ipv4.Add(subnet.Addr(), nic.AddressOffset), n.at("address_offset")
	}

	shown, within := "the address "+address.String(), subnet.String()
	if subnet == anySubnet {
		shown, within = "host number "+strconv.Itoa(nic.AddressOffset), "(a /24, since it has no cidr)"
	}
	gateway := w.Gateway
	if !w.Borrowed() {
		gateway = subnet.Addr().Next()
	}
	switch holder := w.holders[address]; {
	case subnet.IsValid() && !subnet.Contains(address):
		c.problem(at, "%s: %s is outside the network %s", m.Hostname, shown, within)
	case subnet.IsValid() && (address == subnet.Addr() || !subnet.Contains(address.Next())):
		c.problem(at, "%s: %s is the first or the broadcast address of the network %s", m.Hostname, shown, within)
	case address == gateway:
		c.problem(at, "%s: %s belongs to the gateway", m.Hostname, shown)
	case holder != "" && at.name == "network_config":
		c.problem(at, "%s and %s would both have %s: list the machines under `machines` with a file for each, or use `addressing: static`", holder, m.Hostname, shown)
	case holder != "":
		c.problem(at, "%s and %s would both have %s", holder, m.Hostname, shown)
	default:
		w.holders[address] = m.Hostname
	}
}
