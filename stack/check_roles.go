package stack

import (
	"cmp"
	"slices"
)

func (c *checker) checkRoles(u unit) {
	var ports []portClaim
	for _, r := range u.roles() {
		if r.node.sound() {
			r.check(c, u, r.node)
		}
		ports = append(ports, r.ports...)
	}
	c.checkPorts(ports)
}

// checkRelease checks the keys of a Release.
func (c *checker) checkRelease(n *node) {
	if install := n.at("install"); install.sound() && !install.value.Bool() {
		c.refuseKeys(n, "does not go with `install: false`, which downloads nothing", "version", "mirror", "sha256")
	}
}

// checkContainer checks the keys of a Container.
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
			c.problem(place(claim.at, "port"), "port %d is taken by %s", claim.port, holder)
		} else {
			holders[claim.port] = claim.holder
		}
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
		for _, r := range u.roles() {
			for _, item := range r.dhcp {
				if item.text() != u.group {
					waits.link(item.text(), u.group, item)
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
	// A service is ready only once it has its machines' addresses, which some get only by booting.
	for _, u := range c.units {
		var served []*node
		for _, r := range u.roles() {
			served = append(served, r.served...)
		}
		for _, item := range served {
			if host := c.unaddressed[item.text()]; host != "" && item.text() != u.group && len(u.machines) > 0 &&
				waits.reaches(item.text(), u.group, map[string]bool{}) {
				c.problem(item, "%s needs the address of %s, which waits for it before it boots: give that machine an address", u.who(), host)
			}
		}
	}
}
