package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/oscloud"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// neutronNetworks completes the record's networks on OpenStack. One that machines are on keeps what it was found to be.
func (p *planner) neutronNetworks() {
	if p.Survey.Cloud == nil {
		return
	}
	for i := range p.plan.Record.Networks {
		n := &p.plan.Record.Networks[i]
		switch old := p.old.Network(n.Key); {
		case old != nil && (p.networkInUse(n.Key) || n.UUID != "" && p.Survey.Networks[n.Name].UUID == n.UUID):
			n.BorrowedID, n.Uplink = old.BorrowedID, old.Uplink
		case n.Existing == oscloud.NetworkOfPorts:
		case n.Borrowed():
			n.BorrowedID = borrow(p, "network", n.Existing, p.Survey.Cloud.Networks).ID
		case n.Key == "" && n.Mode == stack.NAT:
			n.Uplink = p.uplink(n)
		}
		if !n.Borrowed() {
			p.reserveForNeutron(n)
		}
		if seen := p.Survey.Networks[n.Name]; seen.UUID == n.UUID {
			n.NeutronID, n.RouterID = seen.NeutronID, seen.RouterID
		}
	}
}

func (p *planner) reserveForNeutron(n *record.Network) {
	first, last := oscloud.NeutronPool(n.CIDR)
	n.Reserved = append(slices.Clone(n.Reserved), spec.Range{First: first, Last: last})
	for _, m := range p.Stack.Machines {
		for _, nic := range m.NICs {
			if address := fixedAddress(nic, n); nic.Network == n.Key && address.Compare(first) >= 0 && n.CIDR.Contains(address) {
				p.refuse(fault.Permanent("%s: %s is among the last %d addresses of %s, which are Neutron's", m.Hostname, address, oscloud.NeutronAddresses, n.CIDR).
					Try("fix a lower address"))
			}
		}
	}
}

// uplink chooses the external network of the stack's router: the one named, else that of a floating IP, else the only one.
func (p *planner) uplink(n *record.Network) string {
	name := n.External
	for _, profile := range p.Stack.Profiles {
		name = cmp.Or(name, profile.Server.FloatingNetwork)
		if address := profile.Server.FloatingAddress; address.IsValid() {
			name = cmp.Or(name, borrow(p, "floating ip", address.String(), p.Survey.Cloud.FloatingIPs).Network)
		}
	}
	if name != "" {
		return p.externalNetwork(name)
	}
	all := p.externalNetworks()
	if len(all) == 1 {
		return all[0].ID
	}
	var names []string
	for _, network := range all {
		names = append(names, network.Name)
	}
	p.refuse(fault.Permanent("network: its router needs an external network, and the cloud has %s", cmp.Or(strings.Join(names, " and "), "none")).
		Try("set network.external; or network.mode to isolated; or borrow a network with network.existing"))
	return ""
}

func (p *planner) externalNetworks() []provider.CloudNetwork {
	return slices.DeleteFunc(slices.Clone(p.Survey.Cloud.Networks), func(n provider.CloudNetwork) bool { return !n.External })
}

func (p *planner) externalNetwork(name string) string {
	network := borrow(p, "network", name, p.Survey.Cloud.Networks)
	if network.ID != "" && !network.External {
		p.refuseOnce(fault.Permanent("network %s is not an external one", name).Try("`openstack network list --external` shows those that are"))
	}
	return network.ID
}

// offlineCloud has just what a stack borrows, each object with its name for an ID. It is nil for a stack on libvirt.
func offlineCloud(s *spec.Stack) *provider.Cloud {
	if _, onCloud := s.Target.Cloud(); !onCloud {
		return nil
	}
	named := func(name string) provider.Resource { return provider.Resource{ID: name, Name: name} }
	cloud, primary := &provider.Cloud{}, s.Networks[0].Existing
	var networks []provider.CloudNetwork
	for _, n := range s.Networks {
		cloud.Networks = append(cloud.Networks, provider.CloudNetwork{Resource: named(n.Existing)})
	}
	external := func(name string) {
		if name != "" {
			networks = append(networks, provider.CloudNetwork{Resource: named(name), External: true})
		}
	}
	external(cmp.Or(s.Networks[0].External, "external"))
	for _, profile := range s.Profiles {
		want := profile.Server
		name := cmp.Or(want.Flavor, "the smallest with "+flavorFor(&profile))
		cloud.Flavors = append(cloud.Flavors, record.Flavor{ID: name, Name: name, CPUs: profile.Size.CPUs, Memory: profile.Size.Memory, Disk: max(leastDisk(&profile), provider.SmallestDisk)})
		cloud.Images = append(cloud.Images, provider.CloudImage{Resource: named(profile.Image.Existing)})
		cloud.Keypairs = append(cloud.Keypairs, provider.Keypair{Resource: named(want.Keypair)})
		cloud.ServerGroups = append(cloud.ServerGroups, named(want.Group))
		cloud.Ports = append(cloud.Ports, provider.Port{Resource: named(want.Port), Network: primary})
		cloud.Volumes = append(cloud.Volumes, named(want.BootVolume))
		cloud.FloatingIPs = append(cloud.FloatingIPs, provider.FloatingIP{Resource: named(want.FloatingAddress.String())})
		for _, group := range want.SecurityGroups {
			cloud.SecurityGroups = append(cloud.SecurityGroups, named(group))
		}
		external(want.FloatingNetwork)
	}
	cloud.Networks = append(networks, cloud.Networks...)
	return cloud
}
