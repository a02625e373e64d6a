package plan

import (
	"net/netip"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// checkIdentities refuses duplicate hostnames, MACs and addresses that the stack file alone does not show.
// A machine may have kept a value from an earlier stack file, or another stack may use an address on a borrowed network.
func (p *planner) checkIdentities() {
	rec := p.plan.Record
	hostnames, macs := map[string]string{}, map[string]string{}
	neighbours := p.neighbours()
	for _, m := range rec.Machines {
		if group, taken := hostnames[m.Hostname]; taken {
			p.refuse(fault.Permanent("machines of the groups %s and %s would both be named %s", group, m.Group, m.Hostname).
				Try("an existing machine keeps its name: rename the new one"))
		}
		hostnames[m.Hostname] = m.Group
		isNew := p.Survey.Machines[m.UUID].Disk == 0
		for _, nic := range m.NICs {
			if holder := macs[nic.MAC]; holder != "" && nic.MAC != "" {
				p.refuse(fault.Permanent("%s and %s would both have the MAC %s", holder, m.Hostname, nic.MAC).
					Try("an existing machine keeps its MAC: choose a different MAC"))
			}
			macs[nic.MAC] = m.Hostname
			if !isNew || !nic.Address.IsValid() {
				continue
			}
			if other := neighbours[sharedAddressOf(rec, nic)]; other != "" && rec.Network(nic.Network).Borrowed() {
				p.refuse(fault.Permanent("%s: the address %s belongs to %s", m.Hostname, nic.Address, other).Try("choose a different address"))
			}
		}
	}
}

// sharedAddress is an address on a network. It names the network as the hypervisor does, so it can be compared between stacks.
type sharedAddress struct {
	network, bridge string
	address         netip.Addr
}

func sharedAddressOf(rec *record.Record, nic record.NIC) sharedAddress {
	n := rec.Network(nic.Network)
	return sharedAddress{n.Name + n.Existing, n.Bridge, nic.Address}
}

// neighbours maps the addresses of other stacks' machines to those machines.
func (p *planner) neighbours() map[sharedAddress]string {
	all := map[sharedAddress]string{}
	for _, other := range p.Others {
		for _, m := range other.Machines {
			for _, nic := range m.NICs {
				if nic.Address.IsValid() {
					all[sharedAddressOf(other, nic)] = m.Hostname + " of stack " + other.Stack
				}
			}
		}
	}
	return all
}
