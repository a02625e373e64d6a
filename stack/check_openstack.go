package stack

import (
	"fmt"
	"net/netip"
	"slices"
)

// smallestCloudSubnet leaves room for machines beside Neutron's own addresses.
const smallestCloudSubnet = 28

// checkOpenStack refuses the keys that the stack's provider would ignore.
func (c *checker) checkOpenStack() {
	networks := append([]*node{c.root.at("network")}, c.root.at("networks").entries()...)
	if c.stack.OpenStack == nil {
		const why = "applies only on OpenStack: add `openstack: {cloud: NAME}` at the top of the file, or remove this with null"
		for _, n := range networks {
			c.refuseKeys(n, why, "external")
		}
		c.refuseKeys(c.root.at("ssh"), why, "from")
		for _, u := range c.units {
			c.refuseKeys(u.node, why, "openstack")
		}
		return
	}
	c.checkCloudNetwork(networks[0], c.stack.Network, true)
	for _, n := range networks[1:] {
		c.checkCloudNetwork(n, c.stack.Networks[n.name], false)
	}
	borrowers := map[[2]string]string{}
	for _, u := range c.units {
		c.checkServer(u)
		c.checkBorrowedOnce(u, borrowers)
	}
}

// borrowPorts spares a network to a stack whose machines all bring their own ports.
func borrowPorts(s *Stack, root *node, units []unit) {
	ported := func(u unit) bool { return u.settings.OpenStack.Port != "" }
	portless := func(u unit) bool { return !ported(u) && len(u.machines) > 0 }
	others := func(n *node) bool { return n.name != "domain" }
	if s.OpenStack != nil && slices.ContainsFunc(units, ported) && !slices.ContainsFunc(units, portless) &&
		!slices.ContainsFunc(root.at("network").entries(), others) {
		s.Network = Network{Existing: NetworkOfPorts, Domain: s.Network.Domain}
	}
}

func (c *checker) checkCloudNetwork(n *node, network Network, primary bool) {
	c.refuseKeys(n, "applies only on libvirt: borrow a Neutron network with existing", "bridge")
	if network.Borrowed() {
		c.refuseKeys(n, "does not apply to a borrowed network, where Neutron assigns the addresses", "external", "gateway", "dns", "reserved")
		return
	}
	switch {
	case network.Mode == Route:
		c.problem(n.at("mode"), "must be nat or isolated on OpenStack")
	case !primary:
		c.refuseKeys(n, "applies only to the primary network, which alone has a router", "external")
	case network.Mode == Isolated:
		c.refuseKeys(n, "does not apply to an isolated network, which has no router", "external")
	}
	if !primary && !n.has("cidr") {
		c.problem(n, "needs a cidr: Nova takes no port without an address")
	} else if network.CIDR.Bits() > smallestCloudSubnet {
		c.problem(n.at("cidr"), "must be a /%d or larger on OpenStack, where the last %d addresses are Neutron's", smallestCloudSubnet, NeutronAddresses)
	}
}

func (c *checker) checkServer(u unit) {
	n, s, own := u.node, u.settings, u.node.at("openstack")
	because := func(why string) string {
		return fmt.Sprintf("does not apply to %s, %s; null removes an inherited key", u.who(), why)
	}
	onCloud := because("which is on OpenStack")
	c.refuseKeys(n, onCloud, "cdrom", "boot", "firmware", "tpm", "vnc", "autostart", "xml", "network_config")
	c.refuseKeys(n.at("roles", "dnsmasq"), onCloud, "dhcp")
	for _, nic := range n.at("nics").entries() {
		c.refuseKeys(nic, onCloud, "model")
	}
	for _, disk := range n.at("disks").entries() {
		c.refuseKeys(disk, onCloud, "bus")
	}
	if s.Addressing == Static {
		c.problem(n.at("addressing"), "%s", because("whose network settings come from Nova"))
	}
	if own.has("flavor") {
		c.refuseKeys(n, because("whose flavor sets its size"), "cpus", "memory", "disk")
	}
	if own.has("boot_volume") {
		c.refuseKeys(n, because("whose root disk is its boot_volume"), "disk")
	}
	if s.OpenStack.BootVolume.Existing == "" && s.Image.None {
		c.problem(n.at("image"), "%s needs an image, or an openstack.boot_volume to borrow", u.who())
	} else if s.OpenStack.BootVolume.Existing != "" && !s.Image.None {
		c.refuseKeys(n, because("which boots from a borrowed volume"), "image")
	}
	if s.OpenStack.BootVolume.Size == 0 && len(s.Disks) == 0 {
		c.refuseKeys(own, because("for which Drover makes no volume"), "volume_type")
	}
	if own.has("port") {
		why := because("whose port is borrowed, and never edited")
		c.refuseKeys(n, why, "mac", "address", "address_offset")
		c.refuseKeys(own, why, "security_groups")
		if !c.stack.Network.Borrowed() {
			c.problem(own.at("port"), "is not on the stack's own network: give every machine a port and leave network out, or set network.existing")
		}
	}
	if c.stack.Network.Mode == Isolated {
		c.refuseKeys(own, "needs a router, which an isolated network lacks", "floating_ip")
	}
}

func (c *checker) checkBorrowedOnce(u unit, borrowers map[[2]string]string) {
	server := u.settings.OpenStack
	single := [][2]string{{"port", server.Port}, {"boot_volume", server.BootVolume.Existing}}
	if _, err := netip.ParseAddr(server.FloatingIP); err == nil {
		single = append(single, [2]string{"floating_ip", server.FloatingIP})
	}
	for _, m := range u.machines {
		for _, thing := range single {
			if other := borrowers[thing]; other == "" {
				borrowers[thing] = m.Hostname
			} else if thing[1] != "" {
				c.problem(u.node.at("openstack", thing[0]), "%s and %s would both borrow %s: give each its own, under machines", other, m.Hostname, clip(thing[1]))
			}
		}
	}
}
