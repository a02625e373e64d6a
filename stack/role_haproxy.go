package stack

import (
	"cmp"
	"slices"
	"time"
)

// HAProxy makes the machine a TCP balancer for groups of the stack.
type HAProxy struct {
	Listeners      map[string]Listener `yaml:"listeners" keys:"word"`
	Stats          *Stats              `yaml:"stats"`
	MaxConnections int                 `yaml:"max_connections" range:"1 1000000" default:"4000"`
	Timeouts       Timeouts            `yaml:"timeouts"`
	// Extra is HAProxy configuration that follows Drover's, as it is.
	Extra     string `yaml:"extra" is:"text"`
	Container `yaml:",inline"`
}

// Listener is one balanced port.
type Listener struct {
	Port        int      `yaml:"port" range:"1 65535" need:"yes"`
	BackendPort int      `yaml:"backend_port" range:"1 65535"`
	Backends    []string `yaml:"backends" is:"line" need:"yes"`
	// Fallback serves when Backends has no machines.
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
	// CAFile is a guest path. With it, an HTTPS check verifies the backend's certificate.
	CAFile string `yaml:"ca_file" is:"path"`
}

// Stats serves HAProxy's statistics page: behind a password, or else on the guest's loopback only.
type Stats struct {
	Port     int    `yaml:"port" range:"1 65535" default:"9000"`
	Path     string `yaml:"path" is:"request" default:"/stats"`
	User     string `yaml:"user" is:"login"`
	Password Secret `yaml:"password" is:"line"`
	// Public serves the page on every address even with no password.
	Public bool `yaml:"public"`
}

// Timeouts are HAProxy's.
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

func (*HAProxy) check(c *checker, u unit, n *node) {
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
	c.checkContainer(u, n)
}

func (h *HAProxy) traits(n *node) roleTraits {
	t := roleTraits{hasLog: true}
	for _, listener := range n.at("listeners").entries() {
		t.ports = append(t.ports, portClaim{freePort, h.Listeners[listener.name].Port, "listener " + listener.name, listener})
		t.served = slices.Concat(t.served, listener.at("backends").entries(), listener.at("fallback").entries())
	}
	if stats := n.at("stats"); stats != nil {
		t.ports = append(t.ports, portClaim{freePort, h.Stats.Port, "stats", stats})
	}
	return t
}
