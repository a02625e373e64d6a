package stack

import (
	"cmp"
	"slices"
)

func (c *checker) checkRoles(ms machineSet) {
	var ports []portClaim
	for _, r := range ms.roles() {
		if r.node.valid() {
			r.check(c, ms, r.node)
		}
		ports = append(ports, r.ports...)
	}
	c.checkPorts(ports)
}

// checkRelease checks the keys of a Release.
func (c *checker) checkRelease(n *node) {
	if install := n.at("install"); install.valid() && !install.value.Bool() {
		c.refuseKeys(n, "cannot be used with `install: false`, which downloads nothing", "version", "mirror", "sha256")
	}
}

// checkContainer checks the keys of a Container.
func (c *checker) checkContainer(ms machineSet, n *node) {
	if ms.settings.Guest == CloudInit {
		c.refuseKeys(n, "applies only to an Ignition guest: under cloud-init the service is a package, not a container", "image", "registry")
	}
	c.checkLogin(n.at("registry"))
}

func (c *checker) checkLogin(n *node) {
	if n.has("user") != n.has("password") {
		c.problem(n, "needs both user and password, or neither")
	}
}

// portClaim is a port that a role listens on.
type portClaim struct {
	kind   portKind
	port   int
	holder string
	// at is the node that has the key `port`.
	at *node
}

// portKind says how easily the user can move a port. A conflict is reported on the port that is easier to move.
type portKind int

const (
	fixedPort portKind = iota // no key changes it
	usualPort                 // a program's well-known port, which a key can change
	freePort                  // the user chooses it
)

// checkPorts refuses two roles or listeners on one port.
func (c *checker) checkPorts(claims []portClaim) {
	slices.SortStableFunc(claims, func(a, b portClaim) int { return cmp.Compare(a.kind, b.kind) })
	holders := map[int]string{22: "the guest's SSH server"}
	for _, claim := range claims {
		if holder, taken := holders[claim.port]; taken && claim.port > 0 {
			c.problem(childOrSelf(claim.at, "port"), "port %d is taken by %s", claim.port, holder)
		} else {
			holders[claim.port] = claim.holder
		}
	}
}

// checkOrder refuses groups that would wait for each other forever.
func (c *checker) checkOrder() {
	waits := graph{}
	for _, ms := range c.machineSets {
		for _, item := range ms.node.at("after").entries() {
			waits.link(ms.group, item.text(), item)
		}
		for _, use := range ms.uses {
			if producerOf(use) != ms.group && len(ms.machines) > 0 { // checkOutputs explains a use of the group's own output
				waits.link(ms.group, producerOf(use), use)
			}
		}
		// A machine that gets its address from a DHCP server in the stack starts after that server.
		for _, r := range ms.roles() {
			for _, item := range r.dhcp {
				if item.text() != ms.group {
					waits.link(item.text(), ms.group, item)
				}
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
	// A service such as HAProxy is ready only once it has the addresses of the machines that it names.
	// Some machines have no address until they boot, so they must not wait for that service.
	for _, ms := range c.machineSets {
		var addressesNeeded []*node
		for _, r := range ms.roles() {
			addressesNeeded = append(addressesNeeded, r.addressesNeeded...)
		}
		for _, item := range addressesNeeded {
			if host := c.unaddressed[item.text()]; host != "" && item.text() != ms.group && len(ms.machines) > 0 &&
				waits.reaches(item.text(), ms.group, map[string]bool{}) {
				c.problem(item, "%s needs the address of %s, but that machine does not boot until %[1]s is ready: give the machine a fixed address", ms.describe(), host)
			}
		}
	}
}
