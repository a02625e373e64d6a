package plan

import (
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/roles"
)

// HasPushedRoles reports whether the profile has a role whose configuration `up` pushes to the running machine.
func HasPushedRoles(profile *spec.Profile) bool {
	return slices.ContainsFunc(roles.Of(profile.Roles), roles.Enabled.IsPushed)
}

func pushes(m *record.Machine, profile *spec.Profile) bool {
	return m.Guest != stack.NoGuest && slices.ContainsFunc(roles.Of(profile.Roles), func(r roles.Enabled) bool { return r.IsPushed() && r.InstalledOn(m) })
}

// servedGroups lists the groups whose addresses the profile's roles need.
func servedGroups(profile *spec.Profile) []string { return roles.Served(profile.Roles) }

// findDHCPServers maps each group that gets its addresses from machines of the stack to the groups of those machines.
func findDHCPServers(s *spec.Stack) map[string][]string {
	clients := make([][]string, len(s.Profiles))
	for i := range s.Profiles {
		clients[i] = roles.DHCPGroups(s.Profiles[i].Roles) // This decodes JSON, so it is done only once for each profile.
	}
	servers := map[string][]string{}
	for _, m := range s.Machines {
		for _, group := range clients[m.Profile] {
			servers[group] = union(servers[group], m.Group)
		}
	}
	return servers
}

// balancedGroups lists the groups to which a machine sends requests as a load balancer.
// It reports false if the profile has no balancer role, or if the machine does not have that role yet.
func balancedGroups(m *record.Machine, profile *spec.Profile, applied record.Applied) (groups []string, ok bool) {
	for _, r := range roles.Of(profile.Roles) {
		if traits := r.Traits(); traits.Balancer && r.InstalledOn(m) && applied.Inputs[r.InputKey()] != "" && !isChanging(applied.Inputs[r.InputKey()]) {
			groups, ok = union(groups, traits.Served...), true
		}
	}
	return groups, ok
}

// warnOfRoleUpgrades says what the first push changes on a machine that was recorded in format 1. Such a record has no KeyCheck.
func (p *planner) warnOfRoleUpgrades(m *record.Machine, profile *spec.Profile) {
	if p.old.KeyCheck != "" || m.User == "" {
		return
	}
	for _, r := range roles.Of(profile.Roles) {
		if warning := r.Traits().UpgradeWarning; warning != "" {
			p.warn("%s: %s", m.Hostname, warning)
		}
	}
}

// pushedFor returns Pushed for a machine, from a cache.
func (p *planner) pushedFor(m *record.Machine, profile *spec.Profile) string {
	installed := roles.Installed(profile.Roles, m)
	key := string(field.JSON(installed))
	if p.pushed[key] == "" {
		p.pushed[key] = Pushed(p.Secret, p.Texts, p.plan.Record, installed)
	}
	return p.pushed[key]
}
