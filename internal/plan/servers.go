package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// newServer makes a new incarnation one for OpenStack, where a machine has no volume but those that the stack file gives it.
func (p *planner) newServer(m, old *record.Machine, profile *spec.Profile) {
	m.Domain, m.Seed, m.Console = m.Hostname, "", ""
	if profile.Size.Disk == 0 {
		m.Root = ""
	}
	if profile.Image.Existing != "" {
		m.Image = ""
	}
	var before record.Server
	if old != nil && old.Server != nil {
		before = *old.Server
	}
	if p.resolve(m, before, profile); old != nil {
		m.Server.IDs = p.inheritedIDs(m, old, profile)
	}
	if jump := p.Stack.Target.Jump; connectsTo(profile) && !m.Server.Floats() && !p.Stack.Networks[0].Borrowed() && (jump == "auto" || jump == "none") {
		const warning = "machines with no openstack.floating_ip are on the stack's own network, which this host may not reach: give them one, or set ssh.jump"
		if !slices.Contains(p.plan.Warnings, warning) {
			p.warn(warning)
		}
	}
}

// connectsTo reports whether `up` must reach the machines of a profile.
func connectsTo(profile *spec.Profile) bool {
	want := profile.Readiness
	return want.Wait == stack.WaitSSH || want.Wait == stack.WaitProvisioned || len(want.Probes) > 0 || want.Reboot || HasPushedRoles(profile)
}

// resolve looks up all that a server is to be made from.
func (p *planner) resolve(m *record.Machine, before record.Server, profile *spec.Profile) {
	cloud, want := p.Survey.Cloud, profile.Server
	keypair, port := borrow(p, "keypair", want.Keypair, cloud.Keypairs), borrow(p, "port", want.Port, cloud.Ports)
	volume, image := borrow(p, "volume", want.BootVolume, cloud.Volumes), borrow(p, "image", profile.Image.Existing, cloud.Images)
	s := &record.Server{
		Seat:   uuid.NewSHA1(uuid.Nil, []byte(p.plan.Record.ID+"/"+m.Group+"/"+m.Key)).String(),
		Flavor: p.flavor(profile), FlavorFor: flavorFor(profile), Image: image.ID,
		Keypair: keypair.Name, PublicKey: keypair.PublicKey, Port: port.ID, BootVolume: volume.ID,
		Group: borrow(p, "server group", want.Group, cloud.ServerGroups).ID, Policy: want.Policy,
		FloatingNetwork: p.externalNetwork(want.FloatingNetwork),
	}
	p.chooseGroups(s, profile, before.SecurityGroups)
	if s.Policy != "" {
		s.OwnGroup = strings.Join([]string{p.Stack.Name, m.Group, s.Policy, p.plan.Record.ID}, "-")
	}
	p.checkFit(image, s.Flavor, profile)
	p.checkFree(m.Hostname, "port", want.Port, port.Resource)
	p.checkFree(m.Hostname, "volume", want.BootVolume, volume)
	if port.ID != "" {
		m.NICs[0].MAC, m.NICs[0].Address = port.MAC, port.Address
		if network := p.plan.Record.Network(""); network.BorrowedID != "" && network.BorrowedID != port.Network {
			p.refuse(fault.Permanent("%s: port %s is not on the network %s", m.Hostname, want.Port, network.Existing).Try("name another port, or another network"))
		}
	}
	if want.FloatingAddress.IsValid() {
		ip := borrow(p, "floating ip", want.FloatingAddress.String(), cloud.FloatingIPs)
		there := ip.Port != "" && ip.Port == port.ID
		s.FloatingIP, s.FloatingCame = ip.ID, there && (before.FloatingIP != ip.ID || before.FloatingCame)
		if !there {
			p.checkFree(m.Hostname, "floating IP", ip.Name, ip.Resource)
		}
	}
	m.Server = s
}

// checkAddedPorts refuses an interface whose MAC Neutron would not let Drover choose.
func (p *planner) checkAddedPorts(hostname string, added []record.NIC) {
	for _, nic := range added {
		network := p.plan.Record.Network(nic.Network)
		if slices.ContainsFunc(p.Survey.Cloud.Networks, func(n provider.CloudNetwork) bool { return n.ID == network.BorrowedID && n.Foreign }) {
			p.refuse(fault.Permanent("%s: only a new server can get an interface on %s, which is another project's network", hostname, network.Existing).
				Try("`drover replace %s` makes it anew", hostname))
		}
	}
}

// keepServer brings a kept machine's entry up to date, and says why it must be resized.
func (p *planner) keepServer(m *record.Machine, profile *spec.Profile, seen provider.Observed) (reasons []string) {
	s := *m.Server
	if seen.Power == provider.Absent {
		p.resolve(m, s, profile)
		m.Server.IDs = seen.IDs
		return nil
	}
	m.Server, s.IDs = &s, seen.IDs
	if asked := flavorFor(profile); asked != s.FlavorFor {
		s.Flavor, s.FlavorFor = p.flavor(profile), asked
	}
	p.chooseGroups(&s, profile, s.SecurityGroups)
	if s.Flavor.ID != "" && s.Flavor.Name != seen.Flavor {
		reasons = append(reasons, fmt.Sprintf("flavor: %s -> %s", seen.Flavor, s.Flavor.Name))
		if m.Root+s.BootVolume == "" && s.Flavor.Disk < seen.Disk {
			p.refuse(fault.Permanent("%s: flavor %s has a disk of %s, and its disk of %s cannot shrink", m.Hostname, s.Flavor.Name, bytes(s.Flavor.Disk), bytes(seen.Disk)).
				Try("choose a flavor whose disk is as large"))
		}
	}
	if m.Root != "" && profile.Size.Disk > seen.Disk {
		reasons = append(reasons, fmt.Sprintf("boot_volume: %s -> %s", bytes(seen.Disk), bytes(profile.Size.Disk)))
	}
	return reasons
}

// serverDrift lists what a running server can take as it is.
func (p *planner) serverDrift(s *record.Server, seen provider.Observed) (reasons []string) {
	if reason := p.groupDrift(s, seen); reason != "" {
		reasons = append(reasons, reason)
	}
	if s.Floats() && !seen.Public.IsValid() {
		reasons = append(reasons, "it has lost its floating IP")
	}
	return reasons
}

func describeServer(s *record.Server) string {
	text := fmt.Sprintf("%s (%d CPU, %s)", s.Flavor.Name, s.Flavor.CPUs, bytes(s.Flavor.Memory))
	if s.Policy != "" {
		text += ", " + s.Policy
	}
	if s.Floats() {
		text += ", a floating IP"
	}
	return text
}
