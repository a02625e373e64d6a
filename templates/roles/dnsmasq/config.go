package dnsmasq

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/role"
)

// Config is the stored form of stack.Dnsmasq, which documents the fields.
type Config struct {
	DHCP      []string          `json:"dhcp,omitempty" cost:"live"`
	Records   map[string]string `json:"records,omitempty" cost:"live"`
	Forward   []netip.Addr      `json:"forward,omitempty" cost:"live"`
	Allow     []netip.Prefix    `json:"allow,omitempty" cost:"live"`
	Container role.Container    `json:"container,omitzero" cost:"first-boot,inline"`
}

func compile(c *role.Compiler, in *stack.Dnsmasq) *Config {
	out := field.Copy[Config](in)
	out.Container = c.Container(in.Container)
	return &out
}

// DHCPGroups implements role.DHCPServer.
func (c *Config) DHCPGroups() []string { return c.DHCP }

// Traits implements role.Config.
func (c *Config) Traits() role.Traits {
	return role.Traits{
		Unit:   role.Unit{Name: "dnsmasq"},
		Served: slices.Concat(c.DHCP, slices.Collect(maps.Values(c.Records))), NamesAllMachines: true,
		NameServer: true, Forward: c.Forward,

		UpgradeWarning: "`up` restarts dnsmasq, which then answers only this machine's subnets: list other clients in roles.dnsmasq.allow",
	}
}
