package hostplan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

func (p planner) Network(next *record.Network) {
	if next.Borrowed() {
		p.checkBorrowed(next.Network)
		return
	}
	seen := p.Survey.Networks[next.Name]
	if seen.UUID == next.UUID && seen.Mode != "" && !next.Adopted && next.CIDR.IsValid() && (!slices.Contains(seen.Subnets, next.CIDR) || seen.Mode != string(next.Mode)) {
		p.Refuse(fault.Permanent("network %s was changed by hand: it should be %s, %s, and is %s, %v", next.Name, next.Mode, next.CIDR, seen.Mode, seen.Subnets).
			Try("run %s; `drover up` then recreates it", p.host.Virsh.Script([]string{"net-undefine", next.Name}, []string{"net-destroy", next.Name})))
	}
}

func (p planner) checkBorrowed(n spec.Network) {
	if n.Existing == "" {
		p.checkBridge(n)
		return
	}
	switch seen, ok := p.Survey.Networks[n.Existing]; {
	case !ok:
		p.Refuse(fault.Permanent("%s: the hypervisor has no network %q", record.NetworkPath(n.Key), n.Existing).
			Try("%s lists the networks", p.host.Virsh.Command("net-list", "--all")))
	case !seen.Active:
		p.Refuse(fault.Permanent("%s: network %q is not running, and Drover never changes a borrowed network", record.NetworkPath(n.Key), n.Existing).
			Try("run %s", p.host.Virsh.Command("net-start", n.Existing)))
	}
}

// interfaceSubnets lists the subnets of the host's interfaces. It leaves out the bridges of running networks, which the survey already has.
func (p planner) interfaceSubnets() (used []provider.UsedSubnet) {
	bridged := map[netip.Prefix]bool{}
	for _, n := range p.Survey.Networks {
		for _, subnet := range n.Subnets {
			bridged[subnet] = bridged[subnet] || n.Active
		}
	}
	for subnet, name := range p.host.Subnets {
		if bridged[subnet] {
			continue
		}
		u := provider.UsedSubnet{Subnet: subnet, Owner: "the hypervisor's interface " + name}
		if strings.HasPrefix(name, "virbr") {
			u.Remedy = fmt.Sprintf("no running network has that bridge: if it was left behind when libvirtd was killed, run `sudo ip link delete %s` on the hypervisor", shell.Quote(name))
		}
		used = append(used, u)
	}
	return used
}

// warnAboutLeases warns if a new machine gets an address that is still leased to another MAC. libvirt cannot end a DHCP lease.
func (p planner) warnAboutLeases() {
	type lease struct {
		network string
		address netip.Addr
	}
	macs := map[lease]string{}
	for _, m := range p.Old.Machines {
		for _, nic := range m.NICs {
			if p.Survey.Machines[m.UUID].Disk > 0 && nic.Address.IsValid() && !p.Old.Network(nic.Network).Borrowed() {
				macs[lease{nic.Network, nic.Address}] = nic.MAC
			}
		}
	}
	for i, m := range p.Next.Machines {
		if p.Survey.Machines[m.UUID].Disk > 0 || m.PeerDHCP || p.Stack.ProfileOf(p.Stack.Machines[i]).FirstBoot.Addressing != stack.DHCP {
			continue
		}
		for _, nic := range m.NICs {
			if mac := macs[lease{nic.Network, nic.Address}]; mac != "" && mac != nic.MAC {
				p.Warn("%s: %s may stay leased to the MAC %s for up to an hour: if the machine gets no address, set another address, or addressing: static",
					m.Hostname, nic.Address, mac)
			}
		}
	}
}
