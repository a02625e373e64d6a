package dnsmasq

import (
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/templates/render"
	"github.com/drover-vm/drover/templates/role"
)

// By itself, dnsmasq answers either everyone, or only the subnets that its machine is on. The second is the default,
// and needs no other program in the guest. For `allow`, dnsmasq answers everyone, behind nftables rules.

const (
	filterPath   = "/etc/drover/dnsmasq-filter"
	dropInFolder = role.UnitFolder + "dnsmasq.service.d"
)

// listensOnPrimary reports whether dnsmasq listens only on its primary address, and so cannot choose its clients by itself.
// If the machine has another interface on a borrowed network, listening on every address would answer that whole network.
func (c *Config) listensOnPrimary(m role.Machine) bool {
	return len(c.Allow) > 0 || slices.ContainsFunc(m.Self.NICs[1:], func(nic record.NIC) bool { return m.Record.Network(nic.Network).Borrowed() })
}

// allowedSubnets returns the subnets that the guest's firewall must admit, or nil if no firewall is needed.
func (c *Config) allowedSubnets(m role.Machine) []netip.Prefix {
	everyone := slices.ContainsFunc(c.Allow, func(subnet netip.Prefix) bool { return subnet.Bits() == 0 })
	// With no known address, dnsmasq listens only on loopback.
	if !c.listensOnPrimary(m) || everyone || !m.Self.NICs[0].Address.IsValid() {
		return nil
	}
	// The guest adds its own subnets, but it may not have its DHCP lease yet at that time.
	if primary := m.Record.Network("").CIDR; primary.IsValid() {
		return append([]netip.Prefix{primary}, c.Allow...)
	}
	if len(c.Allow) == 0 {
		return []netip.Prefix{netip.PrefixFrom(m.Self.NICs[0].Address, 32)}
	}
	return c.Allow
}

// addFilter makes systemd set the firewall rules before each start of dnsmasq, which then never runs without them.
// The script is installed even with no `allow`, so that it removes the rules of an earlier configuration.
func (c *Config) addFilter(m role.Machine, d *role.Daemon) {
	dropIn := "[Unit]\nAfter=nftables.service\n[Service]\nExecStartPre=/bin/sh " + render.UnitWords(filterPath, d.ConfigPath) + "\n"
	d.BeforeReload = "mkdir -p " + dropInFolder + "\n" +
		shell.Join("printf", "%s", files.Script("filter.sh")) + " >" + filterPath + "\n" +
		shell.Join("printf", "%s", dropIn) + " >" + dropInFolder + "/drover-filter.conf\n" +
		"systemctl daemon-reload\n"
	if c.allowedSubnets(m) == nil {
		return
	}
	if !m.Ignition {
		d.BeforeCheck = role.PackagesScript + "packages nft:nftables:nftables || true\n"
	}
	d.BeforeCheck += "command -v nft >/dev/null || { echo 'To limit who gets answers, dnsmasq needs the program nft, from the package nftables.' >&2; exit 1; }\n"
	d.AlsoActive = "nft list chain ip drover_dnsmasq queries | grep -q drop\n"
}
