package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// networkAddress is an address on the network with that key.
type networkAddress struct {
	network string
	address netip.Addr
}

// asConfigured returns an interface as a new machine gets it: with the address and the MAC that its network_config fixes.
func asConfigured(nic spec.NIC) spec.NIC {
	nic.Address, nic.MAC = cmp.Or(nic.Address, nic.ConfiguredAddress), cmp.Or(nic.MAC, nic.ConfiguredMAC)
	return nic
}

// warnOfOtherAddress warns if a machine that stays has one address in the record, and another in the network_config that it booted with.
func (p *planner) warnOfOtherAddress(want spec.Machine, old *record.Machine, stale []string) {
	configured, recorded := want.NICs[0].ConfiguredAddress, old.NICs[0].Address
	if configured.IsValid() && recorded.IsValid() && configured != recorded && !slices.Contains(stale, "network_config") {
		p.warn("%s has the address %s in its network_config, but Drover looks for it at %s; `drover replace %[1]s` recreates it at %[2]s",
			old.Hostname, configured, recorded)
	}
}

func (p *planner) fixedAddresses() map[networkAddress]bool {
	fixed := map[networkAddress]bool{}
	for _, m := range p.Stack.Machines {
		for _, nic := range m.NICs {
			fixed[networkAddress{nic.Network, p.plan.Record.Network(nic.Network).FixedAddress(asConfigured(nic))}] = true
		}
	}
	return fixed
}

// addressPool allocates one network's addresses, lowest first.
type addressPool struct {
	network *record.Network
	holders map[netip.Addr]string
	// avoided has the addresses that must not be allocated: the gateway's, and those that others use on a borrowed network.
	avoided map[netip.Addr]bool
	cursor  netip.Addr
}

func (p *planner) addressPool(n *record.Network) *addressPool {
	pool := &addressPool{network: n, holders: map[netip.Addr]string{}, avoided: map[netip.Addr]bool{n.Gateway: true}, cursor: n.CIDR.Addr()}
	if !n.Borrowed() {
		return pool
	}
	for _, address := range slices.Concat(n.DNS, p.Survey.Networks[n.Existing].Taken) {
		pool.avoided[address] = true
	}
	for _, other := range p.Others {
		for _, m := range other.Machines {
			for _, nic := range m.NICs {
				pool.avoided[nic.Address] = true
			}
		}
	}
	return pool
}

func (a *addressPool) usable(address netip.Addr) bool {
	return a.network.CIDR.Contains(address) && a.network.CIDR.Contains(address.Next())
}

func (a *addressPool) next() (netip.Addr, bool) {
	for a.cursor = a.cursor.Next(); a.usable(a.cursor); a.cursor = a.cursor.Next() {
		reserved := slices.IndexFunc(a.network.Reserved, func(r spec.Range) bool {
			return r.First.Compare(a.cursor) <= 0 && a.cursor.Compare(r.Last) <= 0
		})
		if reserved >= 0 {
			a.cursor = a.network.Reserved[reserved].Last
		} else if !a.avoided[a.cursor] && a.holders[a.cursor] == "" {
			return a.cursor, true
		}
	}
	return netip.Addr{}, false
}

// assignAddresses gives each interface in the record the address and MAC that it still needs. Existing values are kept.
func (p *planner) assignAddresses() {
	rec := p.plan.Record
	pools := map[string]*addressPool{}
	for i := range rec.Networks {
		pools[rec.Networks[i].Key] = p.addressPool(&rec.Networks[i])
	}
	for _, m := range rec.Machines {
		for _, nic := range m.NICs {
			pool := pools[nic.Network]
			if pool == nil || !nic.Address.IsValid() {
				continue
			}
			if holder := pool.holders[nic.Address]; holder != "" {
				p.refuse(fault.Permanent("%s and %s would both have the address %s", holder, m.Hostname, nic.Address).
					Try("an existing machine keeps its address: choose a different address"))
			}
			if pool.network.CIDR.IsValid() && !pool.usable(nic.Address) {
				p.refuse(fault.Permanent("%s: the address %s is outside the network %s", m.Hostname, nic.Address, pool.network.CIDR))
			}
			pool.holders[nic.Address] = m.Hostname
		}
	}
	for i := range rec.Machines {
		m := &rec.Machines[i]
		static := p.Stack.ProfileOf(p.Stack.Machines[i]).FirstBoot.Addressing == stack.Static
		for j := range m.NICs {
			nic := &m.NICs[j]
			if m.Adopted != nil && !nic.Added || nic.MAC != "" && (nic.Address.IsValid() || (p.Survey.Machines[m.UUID].Disk > 0 && !nic.Added)) {
				continue
			}
			pool, isPort := pools[nic.Network], m.IsGateway() && j > 0
			if n := pool.network; !nic.Address.IsValid() && n.CIDR.IsValid() && (static || !n.Borrowed()) && !isPort {
				take := pool.next
				if m.IsGateway() && !n.Borrowed() {
					take = pool.last
				}
				address, ok := take()
				if !ok {
					p.refuse(fault.Permanent("%s: no address is left in %s", m.Hostname, n.CIDR).Try("give %s a larger cidr", record.NetworkPath(n.Key)))
					return
				}
				nic.Address = address
			}
			if nic.MAC == "" && !p.caps.AssignsMACs {
				nic.MAC = p.macFor(m, j)
			}
		}
	}
}

// macFor chooses a locally administered MAC. On a network that the stack owns, the MAC is derived from the address.
// The next machine that gets the address then inherits its DHCP lease, and does not have to wait for the lease to expire.
func (p *planner) macFor(m *record.Machine, index int) string {
	rec, nic := p.plan.Record, m.NICs[index]
	if nic.Address.IsValid() && !rec.Network(nic.Network).Borrowed() {
		return macOf(nic.Address)
	}
	if p.macs == nil {
		p.macs = map[string]bool{}
		for _, old := range p.old.Machines {
			for _, nic := range old.NICs {
				p.macs[nic.MAC] = true
			}
		}
	}
	// Another machine may have had this machine's name before `moved`.
	for ; ; index++ {
		if mac := hashedMAC(rec.ID, m.Group+"/"+m.Key, index); !p.macs[mac] {
			p.macs[mac] = true
			return mac
		}
	}
}

func macOf(address netip.Addr) string {
	return net.HardwareAddr(append([]byte{0x52, 0x54}, address.AsSlice()...)).String()
}

func hashedMAC(scope, machine string, index int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%d", scope, machine, index))
	return net.HardwareAddr(append([]byte{0x52}, sum[:5]...)).String()
}
