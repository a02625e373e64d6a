package record

import (
	"fmt"
	"net/netip"
)

// SecurityGroup is a stack's own on OpenStack, for the machines that name none.
type SecurityGroup struct {
	Name string `json:"name"`
	UUID string `json:"uuid"`
	// NeutronID is set once it is known.
	NeutronID string `json:"neutronID,omitempty"`
	// Ports are those of SSH and of the members' probes.
	Ports []int `json:"ports,omitempty"`
	// FixedSources says that the stack file gives ssh.from, so that Drover admits no address of its own.
	FixedSources bool `json:"fixedSources,omitempty"`
	// Rules are those that the plan knew of. A machine that gets its address later adds its own.
	Rules []Rule `json:"rules,omitempty"`
	// Default is the ID of the project's default group, in a stack that was made in format 1.
	// Its machines relied on that group's rules, so its new ports are in both groups.
	Default string `json:"default,omitempty"`
}

// Rule admits traffic to a security group's members.
type Rule struct {
	From netip.Prefix `json:"from"`
	// Members narrows From, which is then all of IPv4 or of IPv6, to the group's own members.
	Members bool `json:"members,omitempty"`
	// Port is a TCP port, or 0 for all traffic.
	Port int `json:"port,omitempty"`
}

// MemberRules admit a group's members to each other.
func MemberRules() []Rule {
	return []Rule{{From: netip.PrefixFrom(netip.IPv4Unspecified(), 0), Members: true}, {From: netip.PrefixFrom(netip.IPv6Unspecified(), 0), Members: true}}
}

// PeerRules admit a machine of the stack that is no member, by its addresses.
func PeerRules(addresses []netip.Addr) (rules []Rule) {
	for _, address := range addresses {
		if address.IsValid() {
			rules = append(rules, Rule{From: Host(address)})
		}
	}
	return rules
}

// SourceRules admit a subnet to the group's Ports.
func (g *SecurityGroup) SourceRules(from netip.Prefix) (rules []Rule) {
	for _, port := range g.Ports {
		rules = append(rules, Rule{From: from, Port: port})
	}
	return rules
}

// Host returns the subnet that holds only one address.
func Host(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

func (r Rule) String() string {
	from := r.From.String()
	if r.From.IsSingleIP() {
		from = r.From.Addr().String()
	}
	switch {
	case r.Members:
		return "the stack's machines"
	case r.Port == 0:
		return from
	}
	return fmt.Sprintf("TCP %d from %s", r.Port, from)
}
