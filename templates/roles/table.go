// Package roles has the table of all roles. Each role is a package in a folder here, written against package role.
package roles

import (
	"github.com/drover-vm/drover/templates/role"
	"github.com/drover-vm/drover/templates/roles/chrony"
	"github.com/drover-vm/drover/templates/roles/dnsmasq"
	fluentbit "github.com/drover-vm/drover/templates/roles/fluent_bit"
	"github.com/drover-vm/drover/templates/roles/haproxy"
	nodeexporter "github.com/drover-vm/drover/templates/roles/node_exporter"
	"github.com/drover-vm/drover/templates/roles/suse"
	"github.com/drover-vm/drover/templates/roles/vault"
)

// Table lists every role, in the order in which a machine's roles are set up and pushed.
var Table = []*role.Definition{
	suse.Role,
	chrony.Role, // early, because downloads and certificates need the right time
	haproxy.Role,
	dnsmasq.Role,
	nodeexporter.Role,
	fluentbit.Role, // before Vault, so that the log of a Vault that fails is forwarded too
	vault.Role,
}
