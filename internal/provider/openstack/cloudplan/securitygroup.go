package cloudplan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// This file plans the security groups of a stack on OpenStack: its own, and those that it borrows.

const sshPort = 22

// securityGroup puts the stack's own group in the record, if it has one or needs one.
func (p planner) securityGroup() {
	var ports []int
	for _, m := range p.Stack.Machines {
		if profile := p.Stack.ProfileOf(m); profile.Server.InOwnGroup() {
			ports = append(ports, sshPort)
			for _, probe := range profile.Readiness.Probes {
				ports = append(ports, cmp.Or(probe.Port, sshPort))
			}
		}
	}
	var group record.SecurityGroup
	switch {
	case p.Old.SecurityGroup != nil:
		group = *p.Old.SecurityGroup
	case ports == nil || len(p.cloud.SecurityGroups) == 0: // a cloud that supports security groups always lists the project's default group
		return
	default:
		group = record.SecurityGroup{Name: "drover-" + p.Stack.Name, UUID: p.NewUUID("security group", "")}
		if p.Old.ID != "" && p.Old.KeyCheck == "" { // only a record in format 1 has no KeyCheck
			group.Default = borrow(p, "security group", "default", p.cloud.SecurityGroups).ID
		}
	}
	slices.Sort(ports)
	group.Ports, group.FixedSources, group.NeutronID = slices.Compact(ports), len(p.Stack.SSHFrom) > 0, ""
	if seen := p.cloud.OwnGroup; seen != nil && !seen.HasDuplicate {
		group.NeutronID = seen.ID
	}
	p.Next.SecurityGroup = &group
}

// chooseGroups sets a server's security groups. before lists the borrowed groups that the server had until now.
func (p planner) chooseGroups(s *record.Server, profile *spec.Profile, before []string) {
	own := p.Next.SecurityGroup
	s.OwnSecurityGroup = own != nil && profile.Server.InOwnGroup()
	s.SecurityGroups = p.securityGroups(profile.Server.SecurityGroups)
	if s.OwnSecurityGroup && before != nil { // it leaves the groups that the stack file no longer names
		s.SecurityGroups = slices.DeleteFunc([]string{own.Default}, func(id string) bool { return id == "" })
	}
}

// endGroupChange records that a server has left the groups that the stack file no longer names. From then on, its ports keep
// any group that a user adds.
func endGroupChange(s *record.Server, seen Server, own *OwnGroup) {
	changing := func(has []string) bool { return !slices.Equal(has, s.PortGroups(has, own.ID)) }
	if s.OwnSecurityGroup && own != nil && !slices.ContainsFunc(seen.PortGroups, changing) {
		s.SecurityGroups = nil
	}
}

func (p planner) securityGroups(names []string) []string {
	if names == nil {
		return nil
	}
	ids := []string{}
	for _, name := range names {
		ids = append(ids, borrow(p, "security group", name, p.cloud.SecurityGroups).ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// groupDrift says how the security groups of a running server's ports must change, or returns "".
func (p planner) groupDrift(s *record.Server, seen Server) (reason string) {
	own := "one that is still to be made"
	if p.cloud.OwnGroup != nil {
		own = p.cloud.OwnGroup.ID
	}
	for _, has := range seen.PortGroups {
		switch want := s.PortGroups(has, own); {
		case slices.Equal(want, has):
		case slices.Equal(slices.DeleteFunc(want, func(id string) bool { return id == own }), has):
			reason = "it joins security group " + p.Next.SecurityGroup.Name
		default:
			return "its security groups change"
		}
	}
	return reason
}

// securityRules sets the rules of the stack's own group, from the addresses that are known so far.
func (p planner) securityRules() {
	group := p.Next.SecurityGroup
	if group == nil {
		return
	}
	seen := p.cloud.OwnGroup
	var sources []netip.Prefix
	if group.Rules = record.MemberRules(); len(group.Ports) > 0 {
		p.checkReach()
		group.Rules, sources = append(group.Rules, p.peerRules()...), p.sources()
	}
	for _, source := range sources {
		group.Rules = append(group.Rules, group.SourceRules(source)...)
	}
	var has []record.Rule
	if seen != nil {
		has = seen.Rules
	}
	added := describeRules(group.Rules, has)
	rules := len(group.Rules)
	if seen == nil && len(sources) == 0 {
		for _, port := range group.Ports {
			added, rules = append(added, fmt.Sprintf("TCP %d from where Drover connects", port)), rules+1
		}
	}
	if seen == nil {
		p.checkGroupQuota(rules)
	}
	if len(added) > 0 {
		p.SecurityGroupChanges = append(p.SecurityGroupChanges, "admits "+strings.Join(added, ", "))
	}
	if removed := describeRules(has, group.Rules); len(removed) > 0 {
		p.SecurityGroupChanges = append(p.SecurityGroupChanges, "no longer admits "+strings.Join(removed, ", "))
	}
}

// checkGroupQuota refuses a new group that would exceed the project's quota. Otherwise the run would fail after it had already
// removed things.
func (p planner) checkGroupQuota(rules int) {
	const egressRules = 2 // Neutron adds them
	if quota := p.cloud.GroupQuota; quota != nil && (quota.Groups < 1 || quota.Rules < rules+egressRules) {
		p.Refuse(fault.Permanent("the stack needs a security group with %d rules, and the project's quota has no room for it", rules+egressRules).
			Try("delete unused groups or rules, ask for a higher quota (see `openstack quota show`), or name an existing group in openstack.security_groups"))
	}
}

// describeRules describes the rules that are not among the others.
func describeRules(rules, others []record.Rule) (texts []string) {
	for _, rule := range rules {
		if !slices.Contains(others, rule) && !slices.Contains(texts, rule.String()) {
			texts = append(texts, rule.String())
		}
	}
	return texts
}

// current returns what the survey found for a machine. During a rolling replacement, that may be the machine that it replaces.
func (p planner) current(m *record.Machine) Server {
	if seen, ok := p.cloud.Servers[m.UUID]; ok || m.Replaces == nil {
		return seen
	}
	return p.cloud.Servers[m.Replaces.UUID]
}

// peerRules returns the rules that allow traffic from the stack's machines that are not in its own group.
func (p planner) peerRules() []record.Rule {
	var addresses []netip.Addr
	for _, m := range p.Next.Machines {
		if m.Server.OwnSecurityGroup {
			continue
		}
		addresses = append(addresses, p.current(&m).Addresses...)
		for _, nic := range m.NICs {
			addresses = append(addresses, nic.Address)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return record.PeerRules(slices.Compact(addresses))
}

// sources lists the addresses that may reach SSH and the probes' ports. If Drover's source address is not known for any member,
// the addresses that are already allowed stay.
func (p planner) sources() []netip.Prefix {
	sources := slices.Clone(p.Stack.SSHFrom)
	for _, m := range p.Next.Machines {
		if source := p.current(&m).Source; m.Server.OwnSecurityGroup && source.IsValid() {
			sources = append(sources, record.SingleAddress(source))
		}
	}
	if seen := p.cloud.OwnGroup; len(sources) == 0 && seen != nil && !p.Old.SecurityGroup.FixedSources {
		for _, rule := range seen.Rules {
			if rule.Port != 0 {
				sources = append(sources, rule.From)
			}
		}
	}
	slices.SortFunc(sources, netip.Prefix.Compare)
	return slices.Compact(sources)
}

// checkReach refuses the plan if Drover cannot tell which source address to allow, because `up` would then wait for machines
// that it cannot reach. If `up` does not connect to a machine, checkReach only warns.
func (p planner) checkReach() {
	reach, primary := p.cloud.Reach, p.Next.Network("")
	if p.Next.SecurityGroup.Default != "" {
		return // the machines stay in the project's default group, which has let Drover connect so far
	}
	for i, m := range p.Next.Machines {
		network := cmp.Or(m.Server.FloatingNetwork, primary.BorrowedID)
		for _, ip := range p.cloud.FloatingIPs {
			if ip.ID == m.Server.FloatingIP {
				network = ip.Network
			}
		}
		switch private := reach.BehindNAT[network]; {
		case !m.Server.OwnSecurityGroup || reach.Err == nil && !private.IsValid():
		case !p.ConnectsTo(p.Stack.ProfileOf(p.Stack.Machines[i])):
			p.Warn("Drover cannot tell which source address the cloud sees, so `drover ssh` may be blocked by the stack's security group: set ssh.from")
		case reach.Err != nil:
			p.Refuse(fault.Permanent("Drover cannot tell which address the stack's security group must admit: %w", reach.Err).
				Try("%s", cmp.Or(fault.Remedy(reach.Err), "set ssh.from to the jump host's address, as the machines see it")))
		default:
			p.Refuse(fault.Permanent("Drover connects from the private address %s, and cannot tell which public address the cloud sees after NAT", private).
				Try("set ssh.from to your public address, such as `ssh: {from: 198.51.100.7}`, or to %s if there is no NAT on the way", private))
		}
	}
}
