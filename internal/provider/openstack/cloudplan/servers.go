package cloudplan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// NewMachine plans a server. It has a root volume only if the stack file asks for one, and never a seed or console volume.
func (p planner) NewMachine(m, old *record.Machine, want spec.Machine) {
	profile := p.Stack.ProfileOf(want)
	m.Domain = p.FreeName(want, m.Hostname)
	// A replacement keeps the names that `moved` has left behind, because they tell which ports and servers belong to the slot.
	if old != nil && (old.FirstHostname != "" || old.Domain != old.Hostname) {
		m.Domain = old.Domain
	}
	if profile.Size.Disk > 0 {
		m.Root = p.ObjectName(want, "volume")
	}
	if profile.Image.Existing != "" && profile.Bake == nil {
		m.Image = ""
	}
	var before record.Server
	if old != nil && old.Server != nil {
		before = *old.Server
	}
	if p.resolve(m, before, profile); old != nil {
		m.Server.IDs = p.inheritedIDs(m, old, profile)
	}
	if jump := p.Stack.Target.Jump; p.ConnectsTo(profile) && !m.Server.HasFloatingIP() && !p.Stack.Networks[0].Borrowed() && (jump == "auto" || jump == "none") {
		p.Warn("machines with no openstack.floating_ip are on the stack's own network, which this host may not reach: give them one, or set ssh.jump")
	}
}

// resolve looks up everything that a new server needs, such as its flavor, image and keypair, and sets m.Server.
func (p planner) resolve(m *record.Machine, before record.Server, profile *spec.Profile) {
	cloud, want := p.cloud, profile.Server
	keypair, port := borrow(p, "keypair", want.Keypair, cloud.Keypairs), borrow(p, "port", want.Port, cloud.Ports)
	volume, image := borrow(p, "volume", want.BootVolume, cloud.Volumes), borrow(p, "image", profile.Image.Existing, cloud.Images)
	s := &record.Server{
		SlotID: cmp.Or(before.SlotID, p.newSlotID(m)),
		Flavor: p.flavor(profile), FlavorFor: flavorFor(profile), Image: image.ID,
		Keypair: keypair.Name, PublicKey: keypair.PublicKey, Port: port.ID, BootVolume: volume.ID,
		ServerGroup: borrow(p, "server group", want.Group, cloud.ServerGroups).ID, Policy: want.Policy,
		FloatingNetwork: p.externalNetwork(want.FloatingNetwork),
	}
	p.chooseGroups(s, profile, before.SecurityGroups)
	if s.Policy != "" {
		s.OwnServerGroup = p.serverGroupName(m.Group, s.Policy)
	}
	p.checkFit(image, s.Flavor, profile)
	p.checkFree(m.Hostname, "port", want.Port, port.Resource)
	p.checkFree(m.Hostname, "volume", want.BootVolume, volume)
	if port.ID != "" {
		m.NICs[0].MAC, m.NICs[0].Address = port.MAC, port.Address
		if network := p.Next.Network(""); network.BorrowedID != "" && network.BorrowedID != port.Network {
			p.Refuse(fault.Permanent("%s: port %s is not on the network %s", m.Hostname, want.Port, network.Existing).Try("name another port, or another network"))
		}
	}
	if want.FloatingAddress.IsValid() {
		ip := borrow(p, "floating ip", want.FloatingAddress.String(), cloud.FloatingIPs)
		there := ip.Port != "" && ip.Port == port.ID
		s.FloatingIP, s.FloatingIPWasAttached = ip.ID, there && (before.FloatingIP != ip.ID || before.FloatingIPWasAttached)
		if !there {
			p.checkFree(m.Hostname, "floating IP", ip.Name, ip.Resource)
		}
	}
	m.Server = s
}

// newSlotID returns the SlotID for a new machine. A machine that had the same name before `moved` still has its own.
func (p planner) newSlotID(m *record.Machine) string {
	for text := p.Next.ID + "/" + m.Group + "/" + m.Key; ; text += "/" {
		id := uuid.NewSHA1(uuid.Nil, []byte(text)).String()
		if !slices.ContainsFunc(p.Old.Machines, func(old record.Machine) bool { return old.Server.SlotID == id }) {
			return id
		}
	}
}

// serverGroupName returns the name of the stack's own server group for a group of machines. A group that was renamed keeps its server group.
func (p planner) serverGroupName(group, policy string) string {
	name := strings.Join([]string{p.Stack.Name, group, policy, p.Next.ID}, "-")
	existing := ""
	for _, old := range p.Old.Machines {
		if old.Group == group && old.Server.Policy == policy && existing != name {
			existing = old.Server.OwnServerGroup
		}
	}
	return cmp.Or(existing, name)
}

// CanPlug implements provider.Planner. Nova attaches volumes and ports to a running server, but see Provider.Plug for growth.
func (planner) CanPlug(_ *record.Machine, add provider.Additions) bool {
	return len(add.GrownDisks) == 0
}

// checkAddedPorts refuses an interface whose MAC Neutron would not let Drover choose.
func (p planner) checkAddedPorts(old, next *record.Machine) {
	for _, nic := range next.NICs {
		if !nic.Added || slices.Contains(old.NICs, nic) {
			continue
		}
		network := p.Next.Network(nic.Network)
		if slices.ContainsFunc(p.cloud.Networks, func(n Network) bool { return n.ID == network.BorrowedID && n.Foreign }) {
			p.Refuse(fault.Permanent("%s: only a new server can get an interface on %s, which is another project's network", old.Hostname, network.Existing).
				Try("`drover replace %s` recreates it", old.Hostname))
		}
	}
}

// KeepMachine compares a server with its profile. If the server was deleted, it looks up everything that the server borrows again.
func (p planner) KeepMachine(m *record.Machine, profile *spec.Profile) provider.Differences {
	s, seen, server := *m.Server, p.Survey.Machines[m.UUID], p.cloud.Servers[m.UUID]
	if seen.Power == provider.Absent {
		p.resolve(m, s, profile)
		m.Server.IDs = server.IDs
		return provider.Differences{}
	}
	m.Server, s.IDs = &s, server.IDs
	var reasons []string
	var refusal error
	if asked := flavorFor(profile); asked != s.FlavorFor {
		s.Flavor, s.FlavorFor = p.flavor(profile), asked
	}
	p.chooseGroups(&s, profile, s.SecurityGroups)
	if s.Flavor.ID != "" && s.Flavor.Name != server.Flavor {
		reasons = append(reasons, fmt.Sprintf("flavor: %s -> %s", server.Flavor, s.Flavor.Name))
		if m.Root+s.BootVolume == "" && s.Flavor.Disk < seen.Disk {
			refusal = fault.Permanent("%s: flavor %s has a disk of %s, and its disk of %s cannot shrink", m.Hostname, s.Flavor.Name, provider.FormatSize(s.Flavor.Disk), provider.FormatSize(seen.Disk)).
				Try("choose a flavor whose disk is at least as large, or run `drover replace %s`", m.Hostname)
		}
	}
	if m.Root != "" && profile.Size.Disk > seen.Disk {
		reasons = append(reasons, fmt.Sprintf("boot_volume: %s -> %s", provider.FormatSize(seen.Disk), provider.FormatSize(profile.Size.Disk)))
	}
	return provider.Differences{Restart: reasons, Live: p.liveChanges(m), Refusal: refusal}
}

// liveChanges lists the changes that a server can take while it runs.
func (p planner) liveChanges(m *record.Machine) (reasons []string) {
	if reason := p.groupDrift(m.Server, p.cloud.Servers[m.UUID]); reason != "" {
		reasons = append(reasons, reason)
	}
	if m.Server.HasFloatingIP() && !p.Survey.Machines[m.UUID].Public.IsValid() {
		reasons = append(reasons, "it has lost its floating IP")
	}
	return reasons
}

func (planner) DescribeMachine(m *record.Machine, _ spec.Size) string {
	s := m.Server
	text := fmt.Sprintf("%s (%d CPU, %s)", s.Flavor.Name, s.Flavor.CPUs, provider.FormatSize(s.Flavor.Memory))
	if s.Policy != "" {
		text += ", " + s.Policy
	}
	if s.HasFloatingIP() {
		text += ", a floating IP"
	}
	return text
}
