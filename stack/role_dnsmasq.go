package stack

import "net/netip"

// Dnsmasq makes the machine the DNS server of the primary network, and optionally its DHCP server.
type Dnsmasq struct {
	// DHCP lists the groups whose machines get reservations.
	DHCP []string `yaml:"dhcp" is:"line"`
	// Records maps a name under the network's domain to a group or an address. A name may start with "*.".
	Records map[string]string `yaml:"records" keys:"record" is:"line"`
	Forward []netip.Addr      `yaml:"forward"`
	// Allow lists extra subnets whose DNS queries dnsmasq answers.
	Allow     []netip.Prefix `yaml:"allow"`
	Container `yaml:",inline"`
}

func (*Dnsmasq) check(c *checker, ms machineSet, n *node) {
	c.checkGroups(n.at("dhcp"))
	for _, item := range n.at("dhcp").entries() {
		switch group := item.text(); {
		case c.stack.Network.Borrowed() && !c.root.at("network").has("cidr"):
			c.problem(n.at("dhcp"), "needs network.cidr, to know which subnet it serves")
		case group == ms.group && ms.settings.Addressing != Static:
			c.problem(item, "%s cannot get its address from its own DHCP server: remove it from this list, or give it `addressing: static`", ms.describe())
		case c.unaddressed[group] != "":
			c.problem(item, "%s needs an address or an address_offset for its DHCP reservation", c.unaddressed[group])
		}
	}
	for _, record := range n.at("records").entries() {
		target := record.text()
		if _, err := netip.ParseAddr(target); err != nil && !record.bad && !c.isGroup(target) {
			c.reject(record, "%q is neither an address nor a group%s", truncate(target), suggest(target, c.groupNames))
		}
	}
	c.checkContainer(ms, n)
}

func (*Dnsmasq) traits(n *node) roleTraits {
	return roleTraits{
		pushed:          true,
		hasLog:          true,
		ports:           []portClaim{{fixedPort, 53, "dnsmasq", n}},
		addressesNeeded: n.at("records").entries(),
		dhcp:            n.at("dhcp").entries(),
	}
}
