package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

const noRootDiskReason = "it has no root disk, so it is recreated from its image"

func (p *planner) machines() {
	rec := p.plan.Record
	var created []int
	var removed []*record.Machine
	previous := make(map[spec.ID]*record.Machine, len(p.old.Machines))
	for i := range p.old.Machines {
		previous[p.old.Machines[i].ID] = &p.old.Machines[i]
	}
	inputs := make([]map[string]string, len(p.Stack.Profiles))
	fingerprinter := newFingerprinter(p.Secret, p.Texts)
	maps.Copy(fingerprinter.digests, p.Digests)
	outputs := OutputFingerprints(p.old, p.Survey)
	for i := range p.Stack.Profiles {
		inputs[i] = fingerprinter.inputs(&p.Stack.Profiles[i])
		p.wanted = append(p.wanted, fingerprinter.want(&p.Stack.Profiles[i], inputs[i], outputs))
	}

	p.fixed, p.dhcpServers = p.fixedAddresses(), findDHCPServers(p.Stack)
	changes := make([]Change, len(p.Stack.Machines))
	for i, want := range p.Stack.Machines {
		var next record.Machine
		old := previous[want.ID()]
		if next, changes[i] = p.machine(want, old, inputs[want.Profile]); old != nil && !p.unknown(old) {
			p.hooks.CheckMachine(old, &next, p.Stack.ProfileOf(want))
			p.noteLostDisks(&changes[i], want, old)
			next.MadeDisks = MadeDisks(&next, p.Survey.Machines[old.UUID].Disks)
		} else if old == nil {
			created = append(created, i)
		}
		next.Index, next.Placement, next.PeerDHCP = want.Index, want.Placement, len(p.dhcpServers[want.Group]) > 0
		rec.Machines = append(rec.Machines, next)
		delete(previous, want.ID())
	}
	for i := range p.old.Machines {
		if previous[p.old.Machines[i].ID] != nil {
			p.removeMachine(&p.old.Machines[i])
			removed = append(removed, &p.old.Machines[i])
		}
	}
	if len(removed) > 0 {
		p.suggestMoves(removed, created)
	}
	if p.assignAddresses(); p.draft.Refused() {
		return
	}

	p.findChangingOutputs(changes)
	// The rest of this function needs every machine's address.
	for i, want := range p.Stack.Machines {
		m, profile, change := &rec.Machines[i], p.Stack.ProfileOf(want), changes[i]
		if p.unknown(m) {
			p.plan.Tasks = append(p.plan.Tasks, Task{Machine: m.Hostname, Group: m.Group, Address: m.NICs[0].Address, Wait: stack.WaitStarted, WasReady: true, Unknown: true})
			continue
		}
		switch change.Action {
		case Create:
			change.Reasons = append(change.Reasons, p.describe(m, profile.Size))
		case "":
			change = p.liveChange(m, want)
		}
		if change.Action != "" {
			change.Kind, change.Name = Machine, m.Hostname
			p.change(change)
		}
		task := p.task(m, profile, change)
		p.changeDevices(&task, m, profile)
		p.renameGuest(&task, m, profile)
		p.provision(&task, m, want)
		m.After = task.After
		p.plan.Tasks = append(p.plan.Tasks, task)
	}
}

// machine decides what happens to one machine. It returns the machine's entry for the new record, and the change.
func (p *planner) machine(want spec.Machine, old *record.Machine, inputs map[string]string) (record.Machine, Change) {
	if old == nil {
		return p.newMachineWithDisks(want, nil, inputs), Change{Action: Create}
	}
	if p.unknown(old) {
		return p.unknownMachine(want, old, inputs)
	}
	if p.alreadyRemoved(old, want) {
		return p.newMachineWithDisks(want, old, inputs), Change{Action: Create, Reasons: []string{noRootDiskReason}}
	}
	seen := p.Survey.Machines[old.UUID]
	kept, devices := p.keepMachine(want, old, inputs)
	guest := p.compareGuest(want, old)
	stale := append(slices.DeleteFunc(changedKeys(kept.Inputs, inputs), isProvisioned), guest.staleKeys()...)
	slices.Sort(stale)
	stale = union(stale, p.rebuiltImages(want, old)...)
	if reason := p.replaceReason(want, old, stale); reason != "" {
		return p.replace(want, old, inputs, reason)
	}
	if onChange := p.Stack.ProfileOf(want).OnChange; len(stale) > 0 {
		p.plan.Stale = append(p.plan.Stale, Stale{
			Machine: old.Hostname, Keys: stale, Accepted: onChange == stack.Keep,
			NeedsLogin: onChange == stack.Provision && old.User != "" && len(stale) == len(guest.staleKeys()),
		})
	}
	p.guests[old.UUID], p.hardware[old.UUID] = guest, devices
	p.removeNICs(old, devices.removedNICs)
	guest.noteAddedRoles(&kept)
	p.refuse(devices.refusal)
	p.checkGrowth(want, old)
	p.warnOfOtherAddress(want, old, stale)
	p.warnOfRoleUpgrades(&kept, p.Stack.ProfileOf(want))
	if !p.toReplace[old.ID] {
		kept.Replaces = nil
	}
	switch {
	case seen.Power == provider.Absent && !p.caps.Overlays:
		if base := p.old.Base(old.Image); base != nil && base.IsLayer() && !intact(p.Survey, base) {
			kept.Image = p.imageFor(want, inputs["image"], old.Host())
		}
		return kept, Change{Action: Create, Reasons: []string{cmp.Or(seen.Why, "reusing its existing resources")}}
	case seen.Power == provider.Absent && seen.Disk == 0 && old.Adopted == nil:
		kept.Image = p.imageFor(want, inputs["image"], old.Host())
		return kept, Change{Action: Create, Reasons: []string{noRootDiskReason}}
	case seen.Power == provider.Absent:
		return kept, Change{Action: Create, Reasons: []string{"on the volumes that it already has"}}
	case seen.Power == provider.Stopped || seen.Power == provider.Crashed:
		return kept, Change{Action: Start, ID: old.UUID, Reasons: append([]string{whyOff(seen.State)}, devices.reasons...)}
	case devices.needsRestart:
		return kept, Change{Action: Restart, ID: old.UUID, Cost: NeedsRestart, Reasons: devices.reasons}
	case seen.Power == provider.Paused:
		return kept, Change{Action: Start, ID: old.UUID, Reasons: []string{whyOff(seen.State)}}
	case seen.Transient:
		return kept, Change{Action: Finish, ID: old.UUID, Reasons: []string{"its domain was undefined, and is defined again"}}
	case !seen.Progress.Ready:
		return kept, Change{Action: Finish, ID: old.UUID, Reasons: append([]string{"it is not ready"}, devices.reasons...)}
	}
	return kept, Change{}
}

// liveChange returns the update that can be applied to a ready machine while it runs, or the zero Change if there is none.
func (p *planner) liveChange(m *record.Machine, want spec.Machine) Change {
	seen, profile := p.Survey.Machines[m.UUID], p.Stack.ProfileOf(want)
	devices := p.hardware[m.UUID]
	reasons := slices.Concat(devices.reasons, p.live[m.UUID])
	for _, i := range devices.removedNICs {
		reasons = append(reasons, fmt.Sprintf("interface %d: removed", i))
	}
	if len(devices.reasons)+len(devices.removedNICs) == 0 && seen.Progress.DevicesChanged && configuresDevices(m, profile) {
		reasons = append(reasons, "its guest is not configured for its new devices yet")
	}
	if p.renamesGuest(m, profile) {
		reasons = append(reasons, "its guest gets the new name")
	}
	if seen.Autostart != profile.Hardware.Autostart {
		reasons = append(reasons, fmt.Sprintf("autostart: %t -> %t", seen.Autostart, profile.Hardware.Autostart))
	}
	for _, volume := range []string{m.Seed, m.Console} {
		if volume != "" && m.Adopted == nil && !p.Survey.Has(record.Volume{Pool: m.Pool, Name: volume}) {
			reasons = append(reasons, "its volume "+volume+" was deleted, and is recreated")
		}
	}
	if pushes(m, profile) && seen.Progress.Pushed != p.pushedFor(m, profile) {
		reasons = append(reasons, "its services get a new configuration")
	}
	if pushes(m, profile) && seen.Progress.Draining {
		reasons = append(reasons, "some backends are still drained after an unfinished roll")
	}
	if p.outputsRedefined(m, want) {
		reasons = append(reasons, "its outputs are defined differently, and are read again")
	}
	if reasons == nil {
		return Change{}
	}
	return Change{Action: Update, ID: m.UUID, Reasons: reasons}
}

// newMachine returns the entry for a new machine. If it replaces old, it keeps old's addresses where they are still valid.
func (p *planner) newMachine(want spec.Machine, old *record.Machine, inputs map[string]string) record.Machine {
	profile, id, host := p.Stack.ProfileOf(want), want.ID(), p.hostToBuildOn(want, old)
	m := record.Machine{
		ID: id, Hostname: want.Hostname, UUID: p.draft.NewUUID("machine", id.Group+"/"+id.Key),
		Guest: profile.FirstBoot.Guest, User: profile.FirstBoot.User,
		Pool:  p.poolOn(host),
		Image: p.imageFor(want, inputs["image"], host), CDROM: p.copyFor(inputs["cdrom"], profile.CDROM, host), Inputs: inputs,
	}
	for _, disk := range profile.Hardware.Disks {
		if m.Disks == nil {
			m.Disks = map[string]string{}
		}
		m.Disks[disk.Name] = p.draft.ObjectName(want, "disk-"+disk.Name)
	}
	for i, nic := range want.NICs {
		next := p.newNIC(asConfigured(nic))
		if old != nil && i < len(old.NICs) && old.NICs[i].Network == nic.Network {
			was, network := old.NICs[i], p.plan.Record.Network(nic.Network)
			inherits := network.CIDR.Contains(was.Address) && (!network.Borrowed() || profile.FirstBoot.Addressing == stack.Static)
			if inherits && !next.Address.IsValid() && !p.fixed[networkAddress{nic.Network, was.Address}] {
				next.Address = was.Address
			}
			if next.MAC == "" && next.Address == was.Address {
				next.MAC = was.MAC
			}
		}
		m.NICs = append(m.NICs, next)
	}
	p.chooseSeed(&m, profile)
	if p.hooks.NewMachine(&m, old, want); p.Builder != nil && p.caps.Overlays {
		m.Root = p.Builder.Layer.Name // A volume cannot be renamed.
	}
	return m
}

func (p *planner) newNIC(nic spec.NIC) record.NIC {
	return record.NIC{Network: nic.Network, MAC: nic.MAC, Address: p.plan.Record.Network(nic.Network).FixedAddress(nic), Model: nic.Model}
}

func (p *planner) removeMachine(m *record.Machine) {
	if p.unknown(m) {
		p.removeUnknown(m)
		return
	}
	seen := p.Survey.Machines[m.UUID]
	if seen.ForeignDisk {
		p.warn("volume %s stays, since it is not the root disk that Drover made", m.Root)
	}
	if p.hooks.RemoveMachine(m); !p.Survey.Exists(m) {
		return
	}
	change := Change{Action: Remove, Kind: Machine, Name: m.Hostname, ID: m.UUID, Cost: LosesData}
	for _, name := range slices.Sorted(maps.Keys(seen.Disks)) {
		change.Reasons = append(change.Reasons, "removes "+diskKey+name)
	}
	p.noteFloatingIP(&change, m)
	p.change(change)
	p.stopFirst(m, change)
}

func (p *planner) describe(m *record.Machine, size spec.Size) string {
	text := p.hooks.DescribeMachine(m, size)
	if address := m.NICs[0].Address; address.IsValid() {
		text += ", " + address.String()
	}
	return text
}
