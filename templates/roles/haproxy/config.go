package haproxy

import (
	"maps"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/role"
)

// Config is the stored form of stack.HAProxy, which documents the fields.
type Config struct {
	// Listeners are sorted by name.
	Listeners      []Listener     `json:"listeners,omitempty" cost:"live"`
	Stats          *Stats         `json:"stats,omitempty" cost:"live"`
	MaxConnections int            `json:"maxConnections" cost:"live"`
	Timeouts       Timeouts       `json:"timeouts" cost:"live"`
	Extra          seal.Ref       `json:"extra,omitempty" cost:"live"`
	Container      role.Container `json:"container,omitzero" cost:"first-boot,inline"`
}

// Listener is one balanced port.
type Listener struct {
	Name        string `json:"name"`
	Port        int    `json:"port"`
	BackendPort int    `json:"backendPort"`
	// Groups receive the traffic. They are `backends`, or `fallback` if those groups have no machines.
	Groups  []string `json:"groups,omitempty"`
	Balance string   `json:"balance"`
	Check   Check    `json:"check,omitzero"`
}

// Check is a health check. It sends an HTTP request if Path is set, and otherwise only connects.
type Check struct {
	Path   seal.Ref `json:"path,omitempty"`
	TLS    bool     `json:"tls,omitempty"`
	Status int      `json:"status,omitempty"`
	CAFile string   `json:"caFile,omitempty"`
}

// Stats is HAProxy's statistics page.
type Stats struct {
	Port     int      `json:"port"`
	Path     seal.Ref `json:"path"`
	User     string   `json:"user,omitempty"`
	Password seal.Ref `json:"password,omitempty"`
	Public   bool     `json:"public,omitempty"`
}

// Timeouts are HAProxy's timeouts.
type Timeouts struct {
	Connect time.Duration `json:"connect"`
	Client  time.Duration `json:"client"`
	Server  time.Duration `json:"server"`
	Tunnel  time.Duration `json:"tunnel"`
}

func compile(c *role.Compiler, in *stack.HAProxy) *Config {
	out := field.Copy[Config](in)
	out.Timeouts, out.Extra, out.Container = field.Copy[Timeouts](in.Timeouts), c.Code(in.Extra), c.Container(in.Container)
	if in.Stats != nil {
		out.Stats = new(field.Copy[Stats](in.Stats))
		out.Stats.Path, out.Stats.Password = c.Code(in.Stats.Path), c.Secret(in.Stats.Password)
	}
	for _, name := range slices.Sorted(maps.Keys(in.Listeners)) {
		out.Listeners = append(out.Listeners, compileListener(c, name, in.Listeners[name]))
	}
	return &out
}

func compileListener(c *role.Compiler, name string, in stack.Listener) Listener {
	out := field.Copy[Listener](in)
	out.Name, out.Groups, out.Check = name, in.Backends, field.Copy[Check](in.Check)
	out.Check.Path, out.Check.TLS = c.Code(in.Check.HTTP+in.Check.HTTPS), in.Check.HTTPS != ""
	hasBackend := slices.ContainsFunc(c.Stack.Groups, func(g stack.Group) bool {
		return len(g.Machines) > 0 && slices.Contains(in.Backends, g.Name)
	})
	if len(in.Fallback) > 0 && !hasBackend {
		out.Groups = in.Fallback
	}
	return out
}
