package plan

import (
	"net/netip"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// checkIdentities finds the clashes that the stack file alone does not show: with what a machine
// keeps from an earlier file, and with other stacks on a borrowed network.
func (p *planner) checkIdentities() {
	rec := p.plan.Record
	hostnames, macs := map[string]string{}, map[string]string{}
	neighbours := p.neighbours()
	for _, m := range rec.Machines {
		if group, taken := hostnames[m.Hostname]; taken {
			p.refuse(fault.Permanent("machines of the groups %s and %s would both be named %s", group, m.Group, m.Hostname).
				Try("a machine keeps the name that it was made with: rename the new one"))
		}
		hostnames[m.Hostname] = m.Group
		unmade := p.Survey.Machines[m.UUID].Disk == 0
		for _, nic := range m.NICs {
			if holder := macs[nic.MAC]; holder != "" && nic.MAC != "" {
				p.refuse(fault.Permanent("%s and %s would both have the MAC %s", holder, m.Hostname, nic.MAC).
					Try("a machine keeps the MAC that it was given: fix another one"))
			}
			macs[nic.MAC] = m.Hostname
			if !unmade || !nic.Address.IsValid() {
				continue
			}
			if other := neighbours[onWire(rec, nic)]; other != "" && rec.Network(nic.Network).Borrowed() {
				p.refuse(fault.Permanent("%s: the address %s belongs to %s", m.Hostname, nic.Address, other).Try("fix another address"))
			}
		}
	}
}

// wired is an address on a network, as every stack on the hypervisor knows it.
type wired struct {
	network, bridge string
	address         netip.Addr
}

func onWire(rec *record.Record, nic record.NIC) wired {
	n := rec.Network(nic.Network)
	return wired{n.Name + n.Existing, n.Bridge, nic.Address}
}

// neighbours maps the addresses of other stacks' machines to those machines.
func (p *planner) neighbours() map[wired]string {
	all := map[wired]string{}
	for _, other := range p.Others {
		for _, m := range other.Machines {
			for _, nic := range m.NICs {
				if nic.Address.IsValid() {
					all[onWire(other, nic)] = m.Hostname + " of stack " + other.Stack
				}
			}
		}
	}
	return all
}
