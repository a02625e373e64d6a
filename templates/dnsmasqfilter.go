package templates

import (
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
)

// By itself, dnsmasq answers either everyone, or only the subnets that its machine is on. The second is the default,
// and needs no other program in the guest. For `allow`, dnsmasq answers everyone, behind nftables rules.

const (
	dnsmasqFilterPath = "/etc/drover/dnsmasq-filter"
	dnsmasqDropIns    = unitFolder + "dnsmasq.service.d"
)

// dnsmasqOnPrimary reports whether dnsmasq listens only on its primary address, and so cannot choose its clients by itself.
// With a further interface on someone else's network, listening everywhere would serve that whole network.
func (m Machine) dnsmasqOnPrimary(role *spec.Dnsmasq) bool {
	return len(role.Allow) > 0 || slices.ContainsFunc(m.Self.NICs[1:], func(nic record.NIC) bool { return m.Record.Network(nic.Network).Borrowed() })
}

// dnsmasqFilter returns the subnets that the guest's firewall must admit, or nil if no firewall is needed.
func (m Machine) dnsmasqFilter(role *spec.Dnsmasq) []netip.Prefix {
	everyone := slices.ContainsFunc(role.Allow, func(subnet netip.Prefix) bool { return subnet.Bits() == 0 })
	// With no known address, dnsmasq listens only on loopback.
	if !m.dnsmasqOnPrimary(role) || everyone || !m.Self.NICs[0].Address.IsValid() {
		return nil
	}
	// The guest adds its own subnets, but may not have its lease yet when it does.
	if primary := m.Record.Network("").CIDR; primary.IsValid() {
		return append([]netip.Prefix{primary}, role.Allow...)
	}
	if len(role.Allow) == 0 {
		return []netip.Prefix{netip.PrefixFrom(m.Self.NICs[0].Address, 32)}
	}
	return role.Allow
}

// addDnsmasqFilter makes systemd set the firewall rules before each start of dnsmasq, which then never runs without them.
// The script is installed even with no `allow`, so that it removes the rules of an earlier configuration.
func (m Machine) addDnsmasqFilter(d *daemon, role *spec.Dnsmasq) {
	dropIn := "[Unit]\nAfter=nftables.service\n[Service]\nExecStartPre=/bin/sh " + unitWords(dnsmasqFilterPath, d.config) + "\n"
	d.beforeReload = "mkdir -p " + dnsmasqDropIns + "\n" +
		shell.Join("printf", "%s", script("dnsmasq/filter.sh")) + " >" + dnsmasqFilterPath + "\n" +
		shell.Join("printf", "%s", dropIn) + " >" + dnsmasqDropIns + "/drover-filter.conf\n" +
		"systemctl daemon-reload\n"
	if m.dnsmasqFilter(role) == nil {
		return
	}
	if !m.contained() {
		d.beforeCheck = script("firstboot/packages.sh") + "packages nft:nftables:nftables || true\n"
	}
	d.beforeCheck += "command -v nft >/dev/null || { echo 'To limit who gets answers, dnsmasq needs the program nft, from the package nftables.' >&2; exit 1; }\n"
	d.alsoActive = "nft list chain ip drover_dnsmasq queries | grep -q drop\n"
}
