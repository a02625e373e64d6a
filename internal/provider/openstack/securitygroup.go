package openstack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/quotas"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
)

// ruleMark is the description of the rules that Drover makes. A user's own rules in the group stay as they are.
const ruleMark = "made by Drover"

func (c *cloud) securityGroups(ctx context.Context, opts groups.ListOpts) ([]groups.SecGroup, error) {
	return listOptional(ctx, "security groups", groups.List(c.neutron, opts), groups.ExtractGroups)
}

// pickGroups returns the stack's own security group, followed by any duplicates. group may be nil.
func pickGroups(group *record.SecurityGroup, among []groups.SecGroup) []groups.SecGroup {
	found := filter(among, func(g groups.SecGroup) bool {
		return group != nil && g.Description == mark(group.UUID) && idMatches(group.NeutronID, g.ID)
	})
	slices.SortFunc(found, func(a, b groups.SecGroup) int {
		return cmp.Or(len(b.Rules)-len(a.Rules), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return found
}

func (c *cloud) ownSecurityGroups(ctx context.Context, group *record.SecurityGroup) ([]groups.SecGroup, error) {
	found, err := c.securityGroups(ctx, groups.ListOpts{Description: mark(group.UUID), ProjectID: c.project.ID})
	return pickGroups(group, found), err
}

// ownGroupOf returns the ID of the stack's own security group, or "" if the machine is not in it.
func (c *cloud) ownGroupOf(ctx context.Context, m provider.Machine) (string, error) {
	if !m.Server.OwnSecurityGroup {
		return "", nil
	}
	found, err := c.ownSecurityGroups(ctx, m.Record.SecurityGroup)
	if len(found) == 0 {
		return "", cmp.Or(err, goneError("security group", m.Record.SecurityGroup.Name))
	}
	return found[0].ID, nil
}

func (res *resources) ownGroup(group *record.SecurityGroup) *cloudplan.OwnGroup {
	found := pickGroups(group, res.securityGroups)
	if len(found) == 0 {
		return nil
	}
	own := &cloudplan.OwnGroup{ID: found[0].ID, HasDuplicate: len(found) > 1}
	for _, stored := range found[0].Rules {
		// Neutron refuses a second rule with the same effect, so a user's rule counts as Drover's if Drover wants the same one.
		if rule, ok := readRule(stored); ok && (stored.Description == ruleMark || slices.Contains(group.Rules, rule)) {
			own.Rules = append(own.Rules, rule)
		}
	}
	return own
}

// groupQuota returns the unused quota of security groups and rules, or nil if the cloud does not report it. In that case a full
// quota is noticed only when the group is created.
func (c *cloud) groupQuota(ctx context.Context) *cloudplan.GroupQuota {
	quota, err := quotas.GetDetail(ctx, c.neutron, c.project.ID).Extract()
	if err != nil || quota == nil {
		return nil
	}
	free := func(q quotas.QuotaDetail) int {
		if q.Limit < 0 {
			return math.MaxInt
		}
		return q.Limit - q.Used - q.Reserved
	}
	return &cloudplan.GroupQuota{Groups: free(quota.SecurityGroup), Rules: free(quota.SecurityGroupRule)}
}

// readRule converts a Neutron rule to a record.Rule. It returns false for a kind of rule that Drover never creates.
func readRule(stored rules.SecGroupRule) (rule record.Rule, ok bool) {
	everyone := map[string]string{string(rules.EtherType4): "0.0.0.0/0", string(rules.EtherType6): "::/0"}[stored.EtherType]
	from, err := netip.ParsePrefix(cmp.Or(stored.RemoteIPPrefix, everyone))
	rule = record.Rule{From: from, Members: stored.RemoteGroupID != "", Port: stored.PortRangeMin}
	plain := rule.Port == 0 && stored.Protocol == "" || rule.Port != 0 && stored.Protocol == string(rules.ProtocolTCP) && stored.PortRangeMax == rule.Port
	ownPeers := stored.RemoteAddressGroupID == "" && (!rule.Members || stored.RemoteGroupID == stored.SecGroupID)
	return rule, err == nil && stored.Direction == string(rules.DirIngress) && plain && ownPeers
}

// EnsureSecurityGroup implements provider.SecurityGroups.
func (p *Provider) EnsureSecurityGroup(ctx context.Context, group *record.SecurityGroup) error {
	return p.do(ctx, func(c *cloud) error {
		own, err := ensure(
			func() ([]groups.SecGroup, error) { return c.ownSecurityGroups(ctx, group) },
			func() error { return c.createSecurityGroup(ctx, group) },
			func(duplicate groups.SecGroup) error { return c.removeSecurityGroup(ctx, duplicate) })
		if err != nil {
			return err
		}
		// Since 2023.2, a cloud may add ingress rules to each new group. They are deleted before Drover adds its first rule.
		fresh := !slices.ContainsFunc(own.Rules, func(r rules.SecGroupRule) bool { return r.Description == ruleMark })
		unwanted := filter(own.Rules, func(stored rules.SecGroupRule) bool {
			rule, ok := readRule(stored)
			return stored.Direction == string(rules.DirIngress) && (fresh || stored.Description == ruleMark) && (!ok || !slices.Contains(group.Rules, rule))
		})
		if err := c.removeRules(ctx, unwanted); err != nil {
			return err
		}
		return c.addRules(ctx, own, group.Rules)
	})
}

func (c *cloud) createSecurityGroup(ctx context.Context, group *record.SecurityGroup) error {
	if group.NeutronID != "" {
		return goneError("security group", group.Name)
	}
	opts := groups.CreateOpts{Name: group.Name, Description: mark(group.UUID)}
	err := explain(groups.Create(uninterruptible(ctx), c.neutron, opts).Err, "create security group %s", group.Name)
	if refused, ok := errors.AsType[*fault.Error](err); ok && (statusOf(err) == http.StatusConflict || statusOf(err) == http.StatusForbidden) { // the quota, or a policy
		return refused.Try("delete an unused security group, ask for a higher quota, or name an existing group in openstack.security_groups")
	}
	return err
}

// addRules adds the rules that the group lacks.
func (c *cloud) addRules(ctx context.Context, own groups.SecGroup, wanted []record.Rule) error {
	return forEach(wanted, func(rule record.Rule) error {
		if slices.ContainsFunc(own.Rules, func(stored rules.SecGroupRule) bool { has, ok := readRule(stored); return ok && has == rule }) {
			return nil
		}
		opts := rules.CreateOpts{SecGroupID: own.ID, Description: ruleMark, Direction: rules.DirIngress, EtherType: rules.EtherType4, RemoteIPPrefix: rule.From.String()}
		if rule.From.Addr().Is6() {
			opts.EtherType = rules.EtherType6
		}
		if rule.Members {
			opts.RemoteIPPrefix, opts.RemoteGroupID = "", own.ID
		}
		if rule.Port != 0 {
			opts.Protocol, opts.PortRangeMin, opts.PortRangeMax = rules.ProtocolTCP, rule.Port, rule.Port
		}
		err := rules.Create(uninterruptible(ctx), c.neutron, opts).Err
		if response, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); bytes.Contains(response.Body, []byte("SecurityGroupRuleExists")) {
			return nil // another machine's step has just added it
		}
		return explain(err, "admit %s in security group %s", rule, own.Name)
	})
}

func (c *cloud) removeRules(ctx context.Context, unwanted []rules.SecGroupRule) error {
	return forEach(unwanted, func(r rules.SecGroupRule) error {
		return explainUnlessNotFound(rules.Delete(ctx, c.neutron, r.ID).ExtractErr(), "remove a rule of security group %s", r.SecGroupID)
	})
}

// revoke removes the rules that allow traffic from ports that are about to be deleted, because Neutron may give their addresses
// to anyone. Only a machine outside the group has such rules. group may be nil.
func (c *cloud) revoke(ctx context.Context, group *record.SecurityGroup, m *record.Machine, nics []neutronPort) error {
	if group == nil || m.Server.OwnSecurityGroup {
		return nil
	}
	found, err := c.ownSecurityGroups(ctx, group)
	if len(found) == 0 {
		return err
	}
	peers := record.PeerRules(addressesOf(nics))
	return c.removeRules(ctx, filter(found[0].Rules, func(stored rules.SecGroupRule) bool {
		rule, ok := readRule(stored)
		return ok && stored.Description == ruleMark && slices.Contains(peers, rule)
	}))
}

// Admit implements provider.SecurityGroups.
func (p *Provider) Admit(ctx context.Context, rec *record.Record, m *record.Machine) error {
	if !m.Server.OwnSecurityGroup {
		return nil
	}
	return p.addMachineRules(ctx, rec, m)
}

// addMachineRules adds the rules that depend on a machine's address. If the machine is in the stack's own group, they let this
// process connect to the machine. Otherwise they let the machine connect to the group's members.
func (p *Provider) addMachineRules(ctx context.Context, rec *record.Record, m *record.Machine) error {
	group := rec.SecurityGroup
	if group == nil || len(group.Ports) == 0 || m.Server.OwnSecurityGroup && group.FixedSources {
		return nil
	}
	return p.do(ctx, func(c *cloud) error {
		wanted, err := p.rulesFor(ctx, c, group, m)
		if err != nil || len(wanted) == 0 {
			return err
		}
		c.rulesMu.Lock() // Neutron does not detect duplicate rules that arrive at the same time
		defer c.rulesMu.Unlock()
		found, err := c.ownSecurityGroups(ctx, group)
		if len(found) == 0 {
			return err
		}
		return c.addRules(ctx, found[0], wanted)
	})
}

func (p *Provider) rulesFor(ctx context.Context, c *cloud, group *record.SecurityGroup, m *record.Machine) ([]record.Rule, error) {
	var nics []neutronPort
	for nic := range m.NICs {
		found, err := c.portsOf(ctx, m, nic)
		if err != nil {
			return nil, err
		}
		nics = append(nics, found...)
	}
	if !m.Server.OwnSecurityGroup || len(nics) == 0 {
		return record.PeerRules(addressesOf(nics)), nil
	}
	ips, err := c.floatingIPs(ctx, m)
	if err != nil {
		return nil, err
	}
	// Ignore the error: if the jump host does not respond, the next step that connects reports it.
	source, _ := p.source(ctx, c, cmp.Or(publicAddress(m, ips), addressOf(nics[0])))
	if !source.IsValid() {
		return nil, nil
	}
	return group.SourceRules(record.SingleAddress(source)), nil
}

// RemoveSecurityGroup implements provider.SecurityGroups.
func (p *Provider) RemoveSecurityGroup(ctx context.Context, group *record.SecurityGroup) error {
	return p.do(ctx, func(c *cloud) error {
		found, err := c.ownSecurityGroups(ctx, group)
		if err != nil {
			return err
		}
		return forEach(found, func(g groups.SecGroup) error { return c.removeSecurityGroup(ctx, g) })
	})
}

func (c *cloud) removeSecurityGroup(ctx context.Context, g groups.SecGroup) error {
	err := explainUnlessNotFound(groups.Delete(ctx, c.neutron, g.ID).ExtractErr(), "remove security group %s", g.Name)
	if statusOf(err) == http.StatusConflict {
		return fault.Permanent("a port that is not this stack's is in security group %s", g.Name).
			Try("`openstack port list --security-group %s` shows it: take it out of the group, and run the command again", g.ID)
	}
	return err
}
