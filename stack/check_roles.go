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
