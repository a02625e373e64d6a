package stack

import (
	"fmt"
	"net/netip"
	"slices"
)

// smallestCloudSubnet is the longest prefix that leaves room for machines in addition to Neutron's own addresses.
const smallestCloudSubnet = 28

// checkOpenStack refuses the keys that the stack's provider would ignore.
func (c *checker) checkOpenStack() {
	networks := append([]*node{c.root.at("network")}, c.root.at("networks").entries()...)
	if c.stack.OpenStack == nil {
		const why = "applies only on OpenStack: add `openstack: {cloud: NAME}` at the top of the file, or set this key to null"
		for _, n := range networks {
			c.refuseKeys(n, why, "external")
		}
		c.refuseKeys(c.root.at("ssh"), why, "from")
		for _, ms := range c.machineSets {
			c.refuseKeys(ms.node, why, "openstack")
		}
		return
	}
	c.checkCloudNetwork(networks[0], c.stack.Network, true)
	for _, n := range networks[1:] {
		c.checkCloudNetwork(n, c.stack.Networks[n.name], false)
	}
	borrowers := map[[2]string]string{}
	for _, ms := range c.machineSets {
		c.checkServer(ms)
		c.checkBorrowedOnce(ms, borrowers)
	}
}

// borrowPorts handles a stack in which every machine borrows a port, and `network` sets nothing except a domain.
// Such a stack needs no network of its own, so its primary network becomes NetworkOfPorts.
func borrowPorts(s *Stack, root *node, machineSets []machineSet) {
	hasPort := func(ms machineSet) bool { return ms.settings.OpenStack.Port != "" }
	needsNetwork := func(ms machineSet) bool { return !hasPort(ms) && len(ms.machines) > 0 }
	notDomain := func(n *node) bool { return n.name != "domain" }
	if s.OpenStack != nil && slices.ContainsFunc(machineSets, hasPort) && !slices.ContainsFunc(machineSets, needsNetwork) &&
		!slices.ContainsFunc(root.at("network").entries(), notDomain) {
		s.Network = Network{Existing: NetworkOfPorts, Domain: s.Network.Domain}
	}
}

func (c *checker) checkCloudNetwork(n *node, network Network, primary bool) {
	c.refuseKeys(n, "applies only on libvirt: borrow a Neutron network with `existing`", "bridge")
	if network.Borrowed() {
		c.refuseKeys(n, "does not apply to a borrowed network, where Neutron assigns the addresses", "external", "gateway", "dns", "reserved")
		return
	}
	switch {
	case network.Mode == Route:
		c.problem(n.at("mode"), "must be nat or isolated on OpenStack")
	case !primary:
		c.refuseKeys(n, "applies only to the primary network: other networks have no router", "external")
	case network.Mode == Isolated:
		c.refuseKeys(n, "does not apply to an isolated network, which has no router", "external")
	}
	if !primary && !n.has("cidr") {
		c.problem(n, "needs a cidr: Nova does not accept a port that has no address")
	} else if network.CIDR.Bits() > smallestCloudSubnet {
		c.problem(n.at("cidr"), "must be a /%d or larger on OpenStack, where the last %d addresses are reserved for Neutron", smallestCloudSubnet, NeutronAddresses)
	}
}

func (c *checker) checkServer(ms machineSet) {
	n, s, own := ms.node, ms.settings, ms.node.at("openstack")
	because := func(why string) string {
		return fmt.Sprintf("does not apply to %s, %s; if the key is inherited, set it to null", ms.describe(), why)
	}
	onCloud := because("which is on OpenStack")
	c.refuseKeys(n, onCloud, "cdrom", "boot", "firmware", "tpm", "vnc", "autostart", "xml", "network_config", "mounts")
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
		c.problem(n.at("image"), "%s needs an image, or an openstack.boot_volume to borrow", ms.describe())
	} else if s.OpenStack.BootVolume.Existing != "" && !s.Image.None {
		c.refuseKeys(n, because("which boots from a borrowed volume"), "image")
	}
	if s.OpenStack.BootVolume.Size == 0 && len(s.Disks) == 0 {
		c.refuseKeys(own, because("for which Drover creates no volume"), "volume_type")
	}
	if own.has("port") {
		why := because("because Drover never changes its borrowed port")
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

func (c *checker) checkBorrowedOnce(ms machineSet, borrowers map[[2]string]string) {
	server := ms.settings.OpenStack
	exclusive := [][2]string{{"port", server.Port}, {"boot_volume", server.BootVolume.Existing}}
	if _, err := netip.ParseAddr(server.FloatingIP); err == nil {
		exclusive = append(exclusive, [2]string{"floating_ip", server.FloatingIP})
	}
	for _, m := range ms.machines {
		for _, resource := range exclusive {
			if other := borrowers[resource]; other == "" {
				borrowers[resource] = m.Hostname
			} else if resource[1] != "" {
				c.problem(ms.node.at("openstack", resource[0]), "%s and %s would both borrow %s: list them under `machines`, and give each a different value", other, m.Hostname, truncate(resource[1]))
			}
		}
	}
}
