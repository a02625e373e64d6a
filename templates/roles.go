package templates

import (
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/role"
	"github.com/drover-vm/drover/templates/roles"
)

// Service is a configuration file that Drover keeps up to date on a running guest.
type Service = role.Service

// forRoles returns what the machine's roles are rendered from. Pass it to a role's Setup or Service.
func (m Machine) forRoles() role.Machine {
	out := role.Machine{Record: m.Record, Self: m.Self, Texts: m.Texts, Ignition: m.Self.Guest == stack.Ignition}
	for _, r := range roles.Of(m.Profile.Roles) {
		if unit := r.Traits().Unit; unit.Name != "" && r.InstalledOn(m.Self) {
			out.Units = append(out.Units, unit)
		}
	}
	return out
}

// Services returns the machine's pushed configurations. They leave out any peer whose address is unknown.
// A role that the machine does not have is left out too, as happens with `on_change: keep`.
func Services(m Machine) ([]Service, error) {
	enabled, err := roles.Decode(m.Profile.Roles)
	if err != nil {
		return nil, err
	}
	var services []Service
	source := m.forRoles()
	for _, r := range enabled {
		if pushed, ok := r.Config.(role.Pushed); ok && r.InstalledOn(m.Self) {
			service, err := pushed.Service(source)
			if err != nil {
				return nil, err
			}
			services = append(services, service)
		}
	}
	return services, nil
}

// roleSetup is a role, with what installs it.
type roleSetup struct {
	roles.Enabled
	role.Setup
}

func neededPackages(setups []roleSetup) (needed []role.Package) {
	for _, s := range setups {
		needed = append(needed, s.Packages...)
	}
	return needed
}

// roleSetups returns the setup of each of the machine's roles.
func (m Machine) roleSetups() ([]roleSetup, error) {
	enabled, err := roles.Decode(m.Profile.Roles)
	if err != nil {
		return nil, err
	}
	var setups []roleSetup
	source := m.forRoles()
	for _, r := range enabled {
		if r.AlwaysInSeed || r.InstalledOn(m.Self) {
			setup, err := r.Setup(source)
			if err != nil {
				return nil, err
			}
			setups = append(setups, roleSetup{r, setup})
		}
	}
	return setups, nil
}
