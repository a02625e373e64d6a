// Package compile turns a loaded stack file into the spec that a run carries.
//
// field.Copy copies each field that has the same name and type on both sides. The code here sets only the other fields.
package compile

import (
	"maps"
	"slices"
	"strconv"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/role"
)

// Stack compiles a stack, and seals its secrets with key.
func Stack(s *stack.Stack, key seal.Key) *spec.Stack {
	out := spec.Locate(s)
	c := compiler{Compiler: role.NewCompiler(s, key, out.Sealed), out: out, profiles: map[string]int{}}
	out.OwnKeys, out.TTL = s.OwnKeys, s.TTL
	if s.Heal != nil {
		out.Heal = new(spec.Heal(*s.Heal))
	}
	for _, from := range s.SSH.From {
		out.SSHFrom = append(out.SSHFrom, from.Subnet)
	}
	for _, move := range s.Moved {
		out.Moved = append(out.Moved, spec.Move(move))
	}
	if gateway := s.Libvirt.Gateway; len(out.Target.Hosts) > 0 {
		out.Gateway = &spec.Gateway{Image: c.image(gateway.Image), Port: gateway.Port}
	}
	out.Networks = append(out.Networks, network("", s.Network))
	for _, name := range sortedKeys(s.Networks) {
		out.Networks = append(out.Networks, network(name, s.Networks[name]))
	}
	for _, group := range s.Groups {
		out.Groups = append(out.Groups, group.Name)
		taken := map[string]bool{}
		for _, m := range group.Machines {
			machine := c.machine(group, m)
			machine.Outputs = c.outputs(m.Outputs, taken)
			out.Machines = append(out.Machines, machine)
		}
	}
	out.Inventory = field.Copy[spec.Inventory](s.Inventory)
	out.Inventory.Vars = c.vars(s.Inventory.Vars)
	return out
}

type compiler struct {
	*role.Compiler
	out *spec.Stack
	// profiles maps the JSON of each profile to its index in out.Profiles.
	profiles map[string]int
}

func (c *compiler) vars(vars stack.Vars) seal.Ref {
	if len(vars) == 0 {
		return ""
	}
	return c.Content(string(field.JSON(vars)))
}

func network(key string, n stack.Network) spec.Network {
	out := field.Copy[spec.Network](n)
	out.Key = key
	for _, r := range n.Reserved {
		out.Reserved = append(out.Reserved, spec.Range(r))
	}
	return out
}

func (c *compiler) machine(group stack.Group, m stack.Machine) spec.Machine {
	out := spec.Machine{
		Hostname: m.Hostname, Group: group.Name, Index: m.Index, Suffix: m.Name, Vars: c.vars(m.Vars),
		Profile: c.addProfile(c.profile(m.Settings)),
		NICs:    []spec.NIC{{MAC: string(m.MAC), Address: m.Address, Offset: m.AddressOffset}},
	}
	if group.Counted {
		out.Suffix = strconv.Itoa(m.Index)
	}
	switch {
	case len(c.out.Target.Hosts) == 0:
	case m.Host != "":
		out.Host, out.Placement = m.Host, spec.Pinned
	case m.Placement == stack.Pack:
		out.Placement = spec.Pack
	}
	for _, in := range m.NICs {
		nic := field.Copy[spec.NIC](in)
		nic.MAC, nic.Offset = string(in.MAC), in.AddressOffset
		out.NICs = append(out.NICs, nic)
	}
	for i, in := range m.Configured {
		out.NICs[i].ConfiguredAddress, out.NICs[i].ConfiguredMAC = in.Address, string(in.MAC)
	}
	return out
}

// outputs returns those of a machine's outputs that no earlier machine of its group has, and adds their names to taken.
func (c *compiler) outputs(in map[string]stack.Output, taken map[string]bool) (outputs []spec.Output) {
	for _, name := range sortedKeys(in) {
		if !taken[name] {
			output := field.Copy[spec.Output](in[name])
			output.Name, output.Command, taken[name] = name, c.Code(in[name].Command), true
			outputs = append(outputs, output)
		}
	}
	return outputs
}

// addProfile returns the index of a profile. It adds the profile only if the spec has no equal one.
func (c *compiler) addProfile(profile spec.Profile) int {
	text := string(field.JSON(profile))
	if _, seen := c.profiles[text]; !seen {
		c.profiles[text] = len(c.out.Profiles)
		c.out.Profiles = append(c.out.Profiles, profile)
	}
	return c.profiles[text]
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
