package plan

import (
	"fmt"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

func (p *planner) networks() {
	for _, want := range p.Stack.Networks {
		p.plan.Record.Networks = append(p.plan.Record.Networks, p.network(want))
	}
	for _, old := range p.old.Networks {
		if next := p.plan.Record.Network(old.Key); next == nil || next.UUID != old.UUID {
			p.removeNetwork(old)
		}
	}
	if p.draft.Refused() {
		return
	}
	for i := range p.plan.Record.Networks {
		p.hooks.Network(&p.plan.Record.Networks[i])
	}
}

func (p *planner) network(want spec.Network) record.Network {
	next, old := record.Network{Network: want}, p.old.Network(want.Key)
	var changed string
	if old != nil {
		changed = difference(old.Network, withChosenMTU(want, old))
	}
	if changed != "" && p.draft.NetworkInUse(want.Key) {
		p.refuse(fault.Permanent("%s: %s, but machines are on it, and Drover does not recreate a network that is in use", record.NetworkPath(want.Key), changed).
			Try("undo the change, or run `drover down` first"))
		return next
	}
	if want.Borrowed() {
		return next
	}

	next.Name = p.Stack.Name + "-network"
	if want.Key != "" {
		next.Name += "-" + want.Key
	}
	if old != nil && changed == "" && !p.lostSubnet(want, old) {
		next.Name, next.UUID, next.CIDR, next.Adopted = old.Name, old.UUID, old.CIDR, old.Adopted
	} else {
		next.UUID = p.draft.NewUUID("network", want.Key)
	}
	seen, exists := p.Survey.Networks[next.Name]
	exists = exists && seen.UUID == next.UUID
	if !next.CIDR.IsValid() && want.Key == "" {
		next.CIDR = p.freeSubnet()
	}
	if next.CIDR.IsValid() {
		next.Gateway = next.CIDR.Addr().Next()
	}
	if p.span(&next, old); !exists || !seen.Active {
		p.checkOverlap(next)
	}
	switch {
	case !exists:
		reason := "no subnet"
		if next.CIDR.IsValid() {
			reason = fmt.Sprintf("%s, %s", next.Mode, next.CIDR)
		}
		p.change(Change{Action: Create, Kind: Network, Name: next.Name, Reasons: []string{reason}})
	case !seen.Active:
		p.change(Change{Action: Start, Kind: Network, Name: next.Name, ID: next.UUID})
	case seen.Transient:
		p.change(Change{Action: Update, Kind: Network, Name: next.Name, ID: next.UUID, Reasons: []string{"it was undefined, and is defined again"}})
	}
	return next
}

// lostSubnet reports whether something else took a subnet that Drover had chosen, before any machine used it.
func (p *planner) lostSubnet(want spec.Network, old *record.Network) bool {
	_, lost := conflict(p.usedSubnets(), old.CIDR)
	return lost && !want.CIDR.IsValid() && !p.Survey.Networks[old.Name].Active && !p.draft.NetworkInUse(want.Key)
}

// difference describes a change that would require recreating the network, or returns "".
func difference(old, want spec.Network) string {
	switch {
	case old.Existing != want.Existing || old.Bridge != want.Bridge:
		return "it is now another network"
	case want.Borrowed():
		return ""
	case want.CIDR != old.CIDR && (want.CIDR.IsValid() || want.Key != ""):
		return fmt.Sprintf("cidr changed from %s to %s", old.CIDR, want.CIDR)
	case want.Mode != old.Mode:
		return fmt.Sprintf("mode changed from %s to %s", old.Mode, want.Mode)
	case want.Domain != old.Domain:
		return fmt.Sprintf("domain changed from %q to %q", old.Domain, want.Domain)
	case want.MTU != old.MTU:
		return fmt.Sprintf("mtu changed from %d to %d", old.MTU, want.MTU)
	case want.External != old.External:
		return fmt.Sprintf("external changed from %q to %q", old.External, want.External)
	case !slices.Equal(want.DNS, old.DNS):
		return fmt.Sprintf("dns changed from %s to %s", old.DNS, want.DNS)
	}
	return ""
}

func (p *planner) removeNetwork(n record.Network) {
	for _, host := range p.plan.Unreachable {
		if n.UUID != "" && p.Stack != nil && p.old.Host(host.Host) != nil {
			p.refuse(fault.Permanent("network %s cannot be removed while host %s is out of reach", n.Name, host.Host).Try("undo that change until the host is back"))
		}
	}
	if n.UUID != "" && p.Survey.Networks[n.Name].UUID == n.UUID {
		p.change(Change{Action: Remove, Kind: Network, Name: n.Name, ID: n.UUID})
	}
}

// securityGroup adds the change for the stack's own security group. The provider has planned its rules.
func (p *planner) securityGroup() {
	switch group, reasons := p.plan.Record.SecurityGroup, p.draft.SecurityGroupChanges; {
	case group == nil:
	case !p.Survey.HasSecurityGroup:
		p.change(Change{Action: Create, Kind: SecurityGroup, Name: group.Name, Reasons: reasons})
	case len(reasons) > 0:
		p.change(Change{Action: Update, Kind: SecurityGroup, Name: group.Name, ID: group.UUID, Reasons: reasons})
	}
}
