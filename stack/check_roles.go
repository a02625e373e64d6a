package stack

import (
	"net/netip"
	"strings"
)

func (c *checker) checkRoles(u unit) {
	roles := u.node.at("roles")
	if n := roles.at("haproxy"); n.sound() {
		c.checkHAProxy(n)
		c.checkContainer(u, n)
	}
	if n := roles.at("dnsmasq"); n.sound() {
		c.checkDnsmasq(u, n)
		c.checkContainer(u, n)
	}
	if n := roles.at("suse"); n.sound() {
		c.checkSUSE(u, n)
	}
	if n := roles.at("chrony"); n.sound() && len(n.at("servers").entries())+len(n.at("pools").entries()) == 0 {
		c.problem(n, "needs servers or pools")
	}
	if n := roles.at("vault"); n.sound() {
		c.checkVault(u, n)
	}
	if n := roles.at("fluent_bit"); n.sound() {
		c.checkFluentBit(u, n)
	}
	for _, name := range []string{"vault", "node_exporter", "fluent_bit"} {
		if install := roles.at(name, "install"); install.sound() && !install.value.Bool() {
			c.refuseKeys(roles.at(name), "does not go with `install: false`, which downloads nothing", "version", "mirror", "sha256")
		}
	}
	c.checkPorts(u)
}

func (c *checker) checkContainer(u unit, n *node) {
	if u.settings.Guest == CloudInit {
		c.refuseKeys(n, "applies only to an Ignition guest: under cloud-init the service is a package, not a container", "image", "registry")
	}
	c.checkLogin(n.at("registry"))
}

func (c *checker) checkLogin(n *node) {
	if n.has("user") != n.has("password") {
		c.problem(n, "needs both user and password, or neither")
	}
}

// checkPorts refuses two roles or listeners on one port.
func (c *checker) checkPorts(u unit) {
	roles, n := u.settings.Roles, u.node.at("roles")
	holders := map[int]string{22: "the guest's SSH server"}
	if roles.Dnsmasq != nil {
		holders[53] = "dnsmasq"
	}
	if roles.Vault != nil {
		holders[8200], holders[8201] = "Vault", "Vault"
	}
	claim := func(at *node, port int, who string) {
		if holder, taken := holders[port]; taken && port > 0 {
			c.problem(place(at, "port"), "port %d is taken by %s", port, holder)
		} else {
			holders[port] = who
		}
	}
	if at := n.at("node_exporter"); at.sound() {
		claim(at, roles.NodeExporter.Port, "node_exporter")
	}
	if at := n.at("fluent_bit", "metrics"); at.sound() {
		claim(at, roles.FluentBit.Metrics.Port, "Fluent Bit's metrics")
	}
	for _, at := range n.at("haproxy", "listeners").entries() {
		claim(at, roles.HAProxy.Listeners[at.name].Port, "listener "+at.name)
	}
	if at := n.at("haproxy", "stats"); at != nil {
		claim(at, roles.HAProxy.Stats.Port, "stats")
	}
}

func (c *checker) checkHAProxy(n *node) {
	listeners := n.at("listeners").entries()
	for _, listener := range listeners {
		c.checkGroups(listener.at("backends"))
		c.checkGroups(listener.at("fallback"))
		c.checkRequest(listener.at("check"), "ca_file")
	}
	if stats := n.at("stats"); stats != nil {
		c.checkLogin(stats)
	} else if len(listeners) == 0 && !n.has("extra") {
		c.problem(place(n, "listeners"), "needs a listener: HAProxy does not start without one")
	}
}

func (c *checker) checkDnsmasq(u unit, n *node) {
	c.checkGroups(n.at("dhcp"))
	for _, item := range n.at("dhcp").entries() {
		switch group := item.text(); {
		case c.stack.Network.Borrowed() && !c.root.at("network").has("cidr"):
			c.problem(n.at("dhcp"), "needs network.cidr, to know which subnet it serves")
		case group == u.group && u.settings.Addressing != Static:
			c.problem(item, "%s cannot take its address from itself: leave it out, or give it `addressing: static`", u.who())
		case c.unaddressed[group] != "":
			c.problem(item, "%s needs an address or an address_offset, to be given a reservation", c.unaddressed[group])
		}
	}
	for _, record := range n.at("records").entries() {
		target := record.text()
		if _, err := netip.ParseAddr(target); err != nil && !record.bad && !c.isGroup(target) {
			c.reject(record, "%q is neither an address nor a group%s", clip(target), suggest(target, c.groupNames))
		}
	}
}

func (c *checker) checkSUSE(u unit, n *node) {
	if n.has("rmt") {
		c.refuseKeys(n, "does not go with rmt: a machine registers either by code or with an RMT server", "registration_code", "ha_registration_code")
		if rmt := u.settings.Roles.SUSE.RMT; rmt.Insecure {
			c.refuseKeys(n.at("rmt"), "does not go with insecure", "sha256")
		}
	} else if !n.has("registration_code") {
		c.refuseKeys(n, "needs registration_code, which registers the system that it extends", "ha_registration_code")
	}
}

func (c *checker) checkFluentBit(u unit, n *node) {
	roles := u.settings.Roles
	if strings.Contains(roles.FluentBit.Forward.SharedKey.Reveal(), "${") {
		c.problem(n.at("forward", "shared_key"), "holds ${, which Fluent Bit takes for a variable: choose another key")
	}
	others := roles.HAProxy != nil || roles.Dnsmasq != nil || roles.Chrony != nil || roles.Vault != nil || roles.NodeExporter != nil
	if !others && len(roles.FluentBit.Units) == 0 {
		c.problem(place(n, "units"), "has nothing to forward: %s has no role that runs a service, so name some units", u.who())
	}
}

// checkOrder refuses groups that would wait for each other for ever.
func (c *checker) checkOrder() {
	waits := graph{}
	for _, u := range c.units {
		for _, item := range u.node.at("after").entries() {
			waits.link(u.group, item.text(), item)
		}
		// A machine that takes its address from a peer starts after that peer.
		for _, item := range u.node.at("roles", "dnsmasq", "dhcp").entries() {
			if item.text() != u.group {
				waits.link(item.text(), u.group, item)
			}
		}
	}
	cyclic := false
	waits.cycles(func(at *node, cycle string) {
		cyclic = true
		c.problem(at, "the groups wait for each other in a cycle: %s", cycle)
	})
	if cyclic {
		return
	}
	// A service is ready only once it has its machines' addresses, which some get only by booting.
	for _, u := range c.units {
		for _, item := range served(u.node.at("roles")) {
			if host := c.unaddressed[item.text()]; host != "" && item.text() != u.group && len(u.machines) > 0 &&
				waits.reaches(item.text(), u.group, map[string]bool{}) {
				c.problem(item, "%s needs the address of %s, which waits for it before it boots: give that machine an address", u.who(), host)
			}
		}
	}
}

// served returns the nodes that name a group whose addresses the roles need.
func served(roles *node) []*node {
	names := roles.at("dnsmasq", "records").entries()
	for _, listener := range roles.at("haproxy", "listeners").entries() {
		names = append(append(names, listener.at("backends").entries()...), listener.at("fallback").entries()...)
	}
	return names
}
