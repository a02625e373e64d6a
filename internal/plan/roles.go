package plan

import (
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// This file has all that the planner asks of roles.

// HasPushedRoles reports whether the profile has a role whose configuration `up` pushes to the running machine.
func HasPushedRoles(profile *spec.Profile) bool { return profile.Roles.Pushed() }

func pushes(m *record.Machine, profile *spec.Profile) bool {
	return HasPushedRoles(profile) && m.Guest != stack.NoGuest
}

// servedGroups lists the groups whose addresses the profile's roles need.
func servedGroups(profile *spec.Profile) []string { return profile.Roles.Served() }

// dhcpGroups lists the groups that get their addresses from a machine of this profile.
func dhcpGroups(profile *spec.Profile) []string {
	if profile.Roles.Dnsmasq == nil {
		return nil
	}
	return profile.Roles.Dnsmasq.DHCP
}

// warnOfRoleUpgrades says what the first push changes on a machine that was made with format 1, which has no KeyCheck.
func (p *planner) warnOfRoleUpgrades(m *record.Machine, profile *spec.Profile) {
	if p.old.KeyCheck == "" && m.User != "" && profile.Roles.Dnsmasq != nil {
		p.warn("%s: `up` restarts dnsmasq, which then answers only this machine's subnets: list other clients in roles.dnsmasq.allow", m.Hostname)
	}
}

func (p *planner) pushedFor(profile *spec.Profile) string {
	if p.pushed[profile] == "" {
		p.pushed[profile] = Pushed(p.Secret, p.Texts, p.plan.Record, profile.Roles)
	}
	return p.pushed[profile]
}
