package roles

import (
	"encoding/json"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/role"
)

// Enabled is a role that a profile has, with its configuration.
type Enabled struct {
	*role.Definition
	role.Config
}

// InputKey is the key of the role's fingerprint in record.Machine.Inputs.
func (e Enabled) InputKey() string { return "roles." + e.Name }

// InstalledOn reports whether a machine was created with the role, or provisioning adds it. Otherwise the guest lacks its program.
func (e Enabled) InstalledOn(m *record.Machine) bool { return m.Inputs[e.InputKey()] != "" }

// IsPushed reports whether `up` keeps the role up to date on a running machine.
func (e Enabled) IsPushed() bool {
	_, ok := e.Config.(role.Pushed)
	return ok
}

// InStoredOrder returns the table in the order of the fields of stack.Roles. Stored JSON and fingerprints use that order.
func InStoredOrder() []*role.Definition {
	return slices.SortedFunc(slices.Values(Table), func(a, b *role.Definition) int { return slices.Compare(a.Field.Index, b.Field.Index) })
}

// Compile returns the stored form of the roles that are on.
func Compile(c *role.Compiler, in stack.Roles) spec.Roles {
	var stored spec.Roles
	for _, d := range InStoredOrder() {
		if config := d.Compile(c, in); config != nil {
			stored = append(stored, spec.Role{Key: d.StoredKey, Config: field.JSON(config)})
		}
	}
	return stored
}

// Decode returns the stored roles in the order of the table. If it cannot read a role, it returns an error and the other roles.
func Decode(stored spec.Roles) (enabled []Enabled, err error) {
	unread := slices.Clone(stored)
	for _, d := range Table {
		i := slices.IndexFunc(unread, func(r spec.Role) bool { return r.Key == d.StoredKey })
		if i < 0 {
			continue
		}
		if config := d.New(); json.Unmarshal(unread[i].Config, config) == nil {
			enabled, unread = append(enabled, Enabled{d, config}), slices.Delete(unread, i, i+1)
		}
	}
	if len(unread) > 0 {
		err = fault.Permanent("this version of Drover cannot read the role %s in the run's request", unread[0].Key).
			Try("run the same version of Drover on the command line and on every worker")
	}
	return enabled, err
}

// Of is Decode without the error. Everything that Compile returns can be decoded, and rendering refuses anything else.
func Of(stored spec.Roles) []Enabled {
	enabled, _ := Decode(stored)
	return enabled
}

// Served returns the groups whose addresses the roles need, sorted.
func Served(stored spec.Roles) []string {
	var groups []string
	for _, r := range Of(stored) {
		groups = append(groups, r.Traits().Served...)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// DHCPGroups returns the groups that get their addresses from a machine with these roles.
// It is called for each pair of machines, so it decodes only the roles that can be DHCP servers.
func DHCPGroups(stored spec.Roles) []string {
	var groups []string
	for i, r := range stored {
		if slices.ContainsFunc(Table, func(d *role.Definition) bool { return d.IsDHCPServer && d.StoredKey == r.Key }) {
			for _, server := range Of(stored[i : i+1]) {
				groups = append(groups, server.Config.(role.DHCPServer).DHCPGroups()...)
			}
		}
	}
	return groups
}

// Balancers returns only the roles that are load balancers.
func Balancers(stored spec.Roles) spec.Roles {
	return slices.DeleteFunc(slices.Clone(stored), func(r spec.Role) bool {
		return !slices.ContainsFunc(Of(spec.Roles{r}), func(e Enabled) bool { return e.Traits().Balancer })
	})
}

// Installed returns only the roles that a machine has.
func Installed(stored spec.Roles, m *record.Machine) spec.Roles {
	return slices.DeleteFunc(slices.Clone(stored), func(r spec.Role) bool {
		return !slices.ContainsFunc(Table, func(d *role.Definition) bool { return d.StoredKey == r.Key && Enabled{Definition: d}.InstalledOn(m) })
	})
}
