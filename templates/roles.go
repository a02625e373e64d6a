package templates

import (
	"cmp"

	"github.com/drover-vm/drover/internal/spec"
)

// roles leaves out any role that came after the machine was made. That only makes it stale: the guest lacks the program.
func (m Machine) roles() spec.Roles {
	r := m.Profile.Roles
	r.HAProxy, r.Dnsmasq, r.Chrony = madeWith(m, "haproxy", r.HAProxy), madeWith(m, "dnsmasq", r.Dnsmasq), madeWith(m, "chrony", r.Chrony)
	r.Vault, r.NodeExporter, r.FluentBit = madeWith(m, "vault", r.Vault), madeWith(m, "node_exporter", r.NodeExporter), madeWith(m, "fluent_bit", r.FluentBit)
	return r
}

func madeWith[R any](m Machine, name string, role *R) *R {
	if m.Self.Inputs["roles."+name] == "" {
		return nil
	}
	return role
}

// prepareRoles starts with chrony, since the others' downloads and certificates need the right time.
func (m Machine) prepareRoles(b *firstBoot, roles, images *phase) error {
	errs := []error{m.prepareChrony(b, roles)}
	for _, d := range m.daemons() {
		errs = append(errs, m.prepareDaemon(b, roles, images, d))
	}
	on := m.roles()
	if role := on.NodeExporter; role != nil {
		errs = append(errs, m.prepareNodeExporter(b, roles, role))
	}
	if role := on.FluentBit; role != nil {
		errs = append(errs, m.prepareFluentBit(b, roles, role))
	}
	if role := on.Vault; role != nil {
		errs = append(errs, install(m, b, roles, vaultProgram, role.Release, role))
	}
	return cmp.Or(errs...)
}
