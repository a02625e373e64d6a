package record

import (
	"fmt"
	"net/netip"
)

// SecurityGroup is the group that a stack creates on OpenStack, for the machines that name no security group.
type SecurityGroup struct {
	Name string `json:"name"`
	UUID string `json:"uuid"`
	// NeutronID is set once it is known.
	NeutronID string `json:"neutronID,omitempty"`
	// Ports lists the SSH port and the ports of the members' probes.
	Ports []int `json:"ports,omitempty"`
	// FixedSources is true if the stack file sets ssh.from. Drover then adds no rule for its own address.
	FixedSources bool `json:"fixedSources,omitempty"`
	// Rules lists the rules that were known at planning time. A machine that gets its address later adds its own rule.
	Rules []Rule `json:"rules,omitempty"`
	// Default is the ID of the project's default group. It is set for a stack that was created in format 1.
	// The machines of such a stack relied on that group's rules, so its new ports are in both groups.
	Default string `json:"default,omitempty"`
}

// Rule allows incoming traffic to a security group's members.
type Rule struct {
	From netip.Prefix `json:"from"`
	// Members limits the rule to traffic from the group's own members. From is then all of IPv4 or all of IPv6.
	Members bool `json:"members,omitempty"`
	// Port is a TCP port, or 0 for all traffic.
	Port int `json:"port,omitempty"`
}

// MemberRules returns the rules that let a group's members reach each other.
func MemberRules() []Rule {
	return []Rule{{From: netip.PrefixFrom(netip.IPv4Unspecified(), 0), Members: true}, {From: netip.PrefixFrom(netip.IPv6Unspecified(), 0), Members: true}}
}

// PeerRules returns the rules that allow traffic from the addresses of a machine that is in the stack but not in the group.
func PeerRules(addresses []netip.Addr) (rules []Rule) {
	for _, address := range addresses {
		if address.IsValid() {
			rules = append(rules, Rule{From: SingleAddress(address)})
		}
	}
	return rules
}

// SourceRules returns the rules that let a subnet reach the group's Ports.
func (g *SecurityGroup) SourceRules(from netip.Prefix) (rules []Rule) {
	for _, port := range g.Ports {
		rules = append(rules, Rule{From: from, Port: port})
	}
	return rules
}

// SingleAddress returns the subnet that holds only one address.
func SingleAddress(address netip.Addr) netip.Prefix {
	return netip.PrefixFrom(address, address.BitLen())
}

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
