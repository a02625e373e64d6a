package stack

import (
	"slices"
	"strings"
)

// FluentBit forwards the systemd journal of the machine's roles, and of any extra units.
type FluentBit struct {
	Forward Forward `yaml:"forward" need:"yes"`
	// Units maps a systemd unit to the tag for its log records.
	Units   map[string]string `yaml:"units" keys:"unit" is:"word"`
	Metrics *Metrics          `yaml:"metrics"`
	Release `yaml:",inline"`
}

// Forward is a Fluentd or Fluent Bit server, reached over TLS.
type Forward struct {
	Host string `yaml:"host" is:"host" need:"yes"`
	Port int    `yaml:"port" range:"1 65535" default:"24224"`
	// Hostname is the name that the machine reports to the server. The default is the machine's hostname.
	Hostname  string `yaml:"hostname" is:"host"`
	SharedKey Secret `yaml:"shared_key" is:"line"`
	CA        Secret `yaml:"ca" is:"pem cert"`
}

// Metrics serves Fluent Bit's own metrics on every address.
type Metrics struct {
	Port int `yaml:"port" range:"1 65535" default:"2020"`
}

func (f *FluentBit) check(c *checker, ms machineSet, n *node) {
	if strings.Contains(f.Forward.SharedKey.Reveal(), "${") {
		c.problem(n.at("forward", "shared_key"), "contains ${, which Fluent Bit reads as the start of a variable: choose another key")
	}
	if len(f.Units) == 0 && !slices.ContainsFunc(ms.roles(), func(r enabledRole) bool { return r.hasLog }) {
		c.problem(childOrSelf(n, "units"), "has nothing to forward: %s has no role that runs a service, so list systemd units under `units`", ms.describe())
	}
	c.checkRelease(n)
}

func (f *FluentBit) traits(n *node) roleTraits {
	t := roleTraits{needsCloudInit: true, pushed: true}
	if metrics := n.at("metrics"); metrics.valid() {
		t.ports = []portClaim{{usualPort, f.Metrics.Port, "Fluent Bit's metrics", metrics}}
	}
	return t
}
