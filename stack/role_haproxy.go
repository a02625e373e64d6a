package stack

import (
	"cmp"
	"slices"
	"time"
)

// HAProxy makes the machine a TCP load balancer for groups of the stack.
type HAProxy struct {
	Listeners      map[string]Listener `yaml:"listeners" keys:"word"`
	Stats          *Stats              `yaml:"stats"`
	MaxConnections int                 `yaml:"max_connections" range:"1 1000000" default:"4000"`
	Timeouts       Timeouts            `yaml:"timeouts"`
	// Extra is HAProxy configuration that is appended to Drover's, unchanged.
	Extra     string `yaml:"extra" is:"text"`
	Container `yaml:",inline"`
}

// Listener is a port that HAProxy listens on, and the groups that receive its traffic.
type Listener struct {
	Port        int      `yaml:"port" range:"1 65535" need:"yes"`
	BackendPort int      `yaml:"backend_port" range:"1 65535"`
	Backends    []string `yaml:"backends" is:"line" need:"yes"`
	// Fallback lists the groups to use if the groups in Backends have no machines.
	Fallback []string `yaml:"fallback" is:"line"`
	// Balance is roundrobin, leastconn or source.
	Balance string `yaml:"balance" oneof:"roundrobin leastconn source" default:"roundrobin"`
	Check   Check  `yaml:"check"`
}

// Check is a listener's health check. With no path, a backend that accepts a connection is healthy.
type Check struct {
	HTTP   string `yaml:"http" is:"request"`
	HTTPS  string `yaml:"https" is:"request"`
	Status int    `yaml:"status" range:"100 599"`
	// CAFile is a path in the guest. If it is set, an HTTPS check verifies the backend's certificate.
	CAFile string `yaml:"ca_file" is:"path"`
}

// Stats configures HAProxy's statistics page. By default, a page with no password listens only on the guest's loopback address.
type Stats struct {
	Port     int    `yaml:"port" range:"1 65535" default:"9000"`
	Path     string `yaml:"path" is:"request" default:"/stats"`
	User     string `yaml:"user" is:"login"`
	Password Secret `yaml:"password" is:"line"`
	// Public serves the page on every address even with no password.
	Public bool `yaml:"public"`
}

// Timeouts are HAProxy's timeouts of the same names.
type Timeouts struct {
	Connect time.Duration `yaml:"connect" is:"positive" default:"5s"`
	Client  time.Duration `yaml:"client" is:"positive" default:"1m"`
	Server  time.Duration `yaml:"server" is:"positive" default:"1m"`
	Tunnel  time.Duration `yaml:"tunnel" is:"positive" default:"24h"`
}

func (h *HAProxy) setDefaults() {
	for name, listener := range h.Listeners {
		listener.BackendPort = cmp.Or(listener.BackendPort, listener.Port)
		if listener.Check.HTTP+listener.Check.HTTPS != "" {
			listener.Check.Status = cmp.Or(listener.Check.Status, 200)
		}
		h.Listeners[name] = listener
	}
}

func (*HAProxy) check(c *checker, ms machineSet, n *node) {
	listeners := n.at("listeners").entries()
	for _, listener := range listeners {
		c.checkGroups(listener.at("backends"))
		c.checkGroups(listener.at("fallback"))
		c.checkRequest(listener.at("check"), "ca_file")
	}
	if stats := n.at("stats"); stats != nil {
		c.checkLogin(stats)
	} else if len(listeners) == 0 && !n.has("extra") {
		c.problem(childOrSelf(n, "listeners"), "needs a listener: HAProxy does not start without one")
	}
	c.checkContainer(ms, n)
}

func (h *HAProxy) traits(n *node) roleTraits {
	t := roleTraits{pushed: true, hasLog: true}
	for _, listener := range n.at("listeners").entries() {
		t.ports = append(t.ports, portClaim{freePort, h.Listeners[listener.name].Port, "listener " + listener.name, listener})
		t.addressesNeeded = slices.Concat(t.addressesNeeded, listener.at("backends").entries(), listener.at("fallback").entries())
	}
	if stats := n.at("stats"); stats != nil {
		t.ports = append(t.ports, portClaim{freePort, h.Stats.Port, "stats", stats})
	}
	return t
}
