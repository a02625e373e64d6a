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
	found, err := all(ctx, "security groups", groups.List(c.neutron, opts), groups.ExtractGroups)
	if statusOf(err) == http.StatusNotFound {
		return nil, nil // the cloud has none
	}
	return found, err
}

// pickGroups returns the stack's own security group, followed by any twins. It may be called with a nil group.
func pickGroups(group *record.SecurityGroup, among []groups.SecGroup) []groups.SecGroup {
	found := matching(among, func(g groups.SecGroup) bool {
		return group != nil && g.Description == mark(group.UUID) && fits(group.NeutronID, g.ID)
	})
	slices.SortFunc(found, func(a, b groups.SecGroup) int {
		return cmp.Or(len(b.Rules)-len(a.Rules), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return found
}

func (c *cloud) ownSecurityGroups(ctx context.Context, group *record.SecurityGroup) ([]groups.SecGroup, error) {
	found, err := c.securityGroups(ctx, groups.ListOpts{Description: mark(group.UUID), ProjectID: c.project})
	return pickGroups(group, found), err
}

// ownGroupOf returns the ID of the stack's own security group, or "" if the machine is not in it.
func (c *cloud) ownGroupOf(ctx context.Context, m provider.Machine) (string, error) {
	if !m.Server.OwnSecurityGroup {
		return "", nil
	}
	found, err := c.ownSecurityGroups(ctx, m.Record.SecurityGroup)
	if len(found) == 0 {
		return "", cmp.Or(err, vanished("security group", m.Record.SecurityGroup.Name))
	}
	return found[0].ID, nil
}

func (h *resources) ownGroup(group *record.SecurityGroup) *cloudplan.OwnGroup {
	found := pickGroups(group, h.securityGroups)
	if len(found) == 0 {
		return nil
	}
	own := &cloudplan.OwnGroup{ID: found[0].ID, Twins: len(found) > 1}
	for _, stored := range found[0].Rules {
		// Neutron refuses a second rule with the same effect, so a user's rule can stand for one of Drover's.
		if rule, ok := readRule(stored); ok && (stored.Description == ruleMark || slices.Contains(group.Rules, rule)) {
			own.Rules = append(own.Rules, rule)
		}
	}
	return own
}

// groupRoom returns nil if the cloud does not tell. The request that makes a group then finds out.
func (c *cloud) groupRoom(ctx context.Context) *cloudplan.GroupRoom {
	quota, err := quotas.GetDetail(ctx, c.neutron, c.project).Extract()
	if err != nil || quota == nil {
		return nil
	}
	free := func(q quotas.QuotaDetail) int {
		if q.Limit < 0 {
			return math.MaxInt
		}
		return q.Limit - q.Used - q.Reserved
	}
	return &cloudplan.GroupRoom{Groups: free(quota.SecurityGroup), Rules: free(quota.SecurityGroupRule)}
}

// readRule reports false for a rule of a kind that Drover never makes.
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
			func(twin groups.SecGroup) error { return c.removeSecurityGroup(ctx, twin) })
		if err != nil {
			return err
		}
		// Since 2023.2, a cloud may add ingress rules to each new group. They are deleted before Drover adds its first rule.
		fresh := !slices.ContainsFunc(own.Rules, func(r rules.SecGroupRule) bool { return r.Description == ruleMark })
		unwanted := matching(own.Rules, func(stored rules.SecGroupRule) bool {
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
		return vanished("security group", group.Name)
	}
	opts := groups.CreateOpts{Name: group.Name, Description: mark(group.UUID)}
	err := explain(groups.Create(unbroken(ctx), c.neutron, opts).Err, "create security group %s", group.Name)
	if refused, ok := errors.AsType[*fault.Error](err); ok {
		return refused.Try("free a security group or have the quota raised; or name one that exists in openstack.security_groups")
	}
	return err
}

// addRules adds the rules that the group lacks.
func (c *cloud) addRules(ctx context.Context, own groups.SecGroup, wanted []record.Rule) error {
	return each(wanted, func(rule record.Rule) error {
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
		err := rules.Create(unbroken(ctx), c.neutron, opts).Err
		if answer, _ := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); bytes.Contains(answer.Body, []byte("SecurityGroupRuleExists")) {
			return nil // another machine's step has just added it
		}
		return explain(err, "admit %s in security group %s", rule, own.Name)
	})
}

func (c *cloud) removeRules(ctx context.Context, unwanted []rules.SecGroupRule) error {
	return each(unwanted, func(r rules.SecGroupRule) error {
		return gone(rules.Delete(ctx, c.neutron, r.ID).ExtractErr(), "remove a rule of security group %s", r.SecGroupID)
	})
}

// revoke removes the rules that admit the addresses of ports which are about to go. Neutron may give those addresses to anyone.
func (c *cloud) revoke(ctx context.Context, group *record.SecurityGroup, nics []neutronPort) error {
	found, err := c.ownSecurityGroups(ctx, group)
	if len(found) == 0 {
		return err
	}
	peers := record.PeerRules(addressesOf(nics))
	return c.removeRules(ctx, matching(found[0].Rules, func(stored rules.SecGroupRule) bool {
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

// addMachineRules adds the rules that need a machine's address. For a member of the stack's own group, they let this
// process connect to it. For any other machine, they let it connect to the members.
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
		c.admitting.Lock() // Neutron does not stop two equal rules that arrive together
		defer c.admitting.Unlock()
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
	// If the jump host does not answer, whatever connects next says so.
	source, _ := p.source(ctx, c, cmp.Or(publicAddress(m, ips), addressOf(nics[0])))
	if !source.IsValid() {
		return nil, nil
	}
	return group.SourceRules(record.Host(source)), nil
}

// RemoveSecurityGroup implements provider.SecurityGroups.
func (p *Provider) RemoveSecurityGroup(ctx context.Context, group *record.SecurityGroup) error {
	return p.do(ctx, func(c *cloud) error {
		found, err := c.ownSecurityGroups(ctx, group)
		if err != nil {
			return err
		}
		return each(found, func(g groups.SecGroup) error { return c.removeSecurityGroup(ctx, g) })
	})
}

func (c *cloud) removeSecurityGroup(ctx context.Context, g groups.SecGroup) error {
	err := gone(groups.Delete(ctx, c.neutron, g.ID).ExtractErr(), "remove security group %s", g.Name)
	if statusOf(err) == http.StatusConflict {
		return fault.Permanent("a port that is not this stack's is in security group %s", g.Name).
			Try("`openstack port list --security-group %s` shows it: take it out of the group, and run the command again", g.ID)
	}
	return err
}
