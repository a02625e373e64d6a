package stack

import (
	"slices"
	"strings"
)

// FluentBit forwards the journals of the machine's roles, and of further units.
type FluentBit struct {
	Forward Forward `yaml:"forward" need:"yes"`
	// Units maps a systemd unit to its records' tag.
	Units   map[string]string `yaml:"units" keys:"unit" is:"word"`
	Metrics *Metrics          `yaml:"metrics"`
	Release `yaml:",inline"`
}

// Forward is a Fluentd or Fluent Bit server, reached over TLS.
type Forward struct {
	Host string `yaml:"host" is:"host" need:"yes"`
	Port int    `yaml:"port" range:"1 65535" default:"24224"`
	// Hostname is what the machine calls itself to the server. The default is its own.
	Hostname  string `yaml:"hostname" is:"host"`
	SharedKey Secret `yaml:"shared_key" is:"line"`
	CA        Secret `yaml:"ca" is:"pem cert"`
}

// Metrics serves Fluent Bit's own metrics on every address.
type Metrics struct {
	Port int `yaml:"port" range:"1 65535" default:"2020"`
}

func (f *FluentBit) check(c *checker, u unit, n *node) {
	if strings.Contains(f.Forward.SharedKey.Reveal(), "${") {
		c.problem(n.at("forward", "shared_key"), "holds ${, which Fluent Bit takes for a variable: choose another key")
	}
	if len(f.Units) == 0 && !slices.ContainsFunc(u.roles(), func(r enabledRole) bool { return r.hasLog }) {
		c.problem(place(n, "units"), "has nothing to forward: %s has no role that runs a service, so name some units", u.who())
	}
	c.checkRelease(n)
}

func (f *FluentBit) traits(n *node) roleTraits {
	t := roleTraits{needsCloudInit: true}
	if metrics := n.at("metrics"); metrics.sound() {
		t.ports = []portClaim{{usualPort, f.Metrics.Port, "Fluent Bit's metrics", metrics}}
	}
	return t
}
