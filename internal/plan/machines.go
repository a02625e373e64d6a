package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

const startsAnew = "it has no root disk, so it starts anew from its image"

func (p *planner) machines() {
	rec := p.plan.Record
	previous := make(map[spec.ID]*record.Machine, len(p.old.Machines))
	for i := range p.old.Machines {
		previous[p.old.Machines[i].ID] = &p.old.Machines[i]
	}
	inputs := make([]map[string]string, len(p.Stack.Profiles))
	var peerDHCP []string
	printer := newPrinter(p.Secret, p.Texts)
	for i := range p.Stack.Profiles {
		inputs[i] = printer.inputs(&p.Stack.Profiles[i])
		peerDHCP = append(peerDHCP, dhcpGroups(&p.Stack.Profiles[i])...)
	}

	p.fixed = p.fixedAddresses()
	changes := make([]Change, len(p.Stack.Machines))
	for i, want := range p.Stack.Machines {
		var next record.Machine
		old := previous[want.ID()]
		if next, changes[i] = p.machine(want, old, inputs[want.Profile]); old != nil {
			p.checkOverwritten(old)
			p.checkCopies(old, &next)
			p.checkRemake(old, &next)
			p.checkLayers(want, old, &next)
			p.noteLostDisks(&changes[i], want, old)
			next.MadeDisks = MadeDisks(&next, p.Survey.Machines[old.UUID].Disks)
		}
		next.Index, next.PeerDHCP = want.Index, slices.Contains(peerDHCP, want.Group)
		rec.Machines = append(rec.Machines, next)
		delete(previous, want.ID())
	}
	for i := range p.old.Machines {
		if previous[p.old.Machines[i].ID] != nil {
			p.removeMachine(&p.old.Machines[i])
		}
	}
	if p.assignAddresses(); len(p.problems) > 0 {
		return
	}

	// What follows needs every machine's address.
	for i, want := range p.Stack.Machines {
		m, profile, change := &rec.Machines[i], p.Stack.ProfileOf(want), changes[i]
		switch change.Action {
		case Create:
			change.Reasons = append(change.Reasons, describe(m, profile.Size))
		case "":
			change = p.liveChange(m, profile)
		}
		if change.Action != "" {
			change.Kind, change.Name = Machine, m.Hostname
			p.change(change)
		}
		task := p.task(m, profile, change)
		m.After = task.After
		p.plan.Tasks = append(p.plan.Tasks, task)
	}
}

// machine decides what becomes of one machine, and returns its entry for the record.
func (p *planner) machine(want spec.Machine, old *record.Machine, inputs map[string]string) (record.Machine, Change) {
	if old == nil {
		return p.successor(want, nil, inputs), Change{Action: Create}
	}
	if p.vacated(old, want) {
		return p.successor(want, old, inputs), Change{Action: Create, Reasons: []string{startsAnew}}
	}
	seen := p.Survey.Machines[old.UUID]
	kept, resized := p.reshape(want, old, inputs)
	stale := union(changedKeys(kept.Inputs, inputs), p.rebuiltImages(want, old)...)
	if reason := p.replacement(want, old, stale); reason != "" {
		return p.replace(want, old, inputs, reason)
	}
	if len(stale) > 0 {
		p.plan.Stale = append(p.plan.Stale, Stale{Machine: old.Hostname, Keys: stale})
	}
	p.checkGrowth(want, old)
	if old.Server != nil {
		p.checkAddedPorts(old.Hostname, kept.NICs[len(old.NICs):])
	}
	p.warnOfRoleUpgrades(&kept, p.Stack.ProfileOf(want))
	if !p.chosen[old.ID] {
		kept.Former = nil
	}
	switch {
	case seen.Power == provider.Absent && kept.Server != nil:
		return kept, Change{Action: Create, Reasons: []string{cmp.Or(seen.Why, "from what it already has")}}
	case seen.Power == provider.Absent && seen.Disk == 0 && old.Adopted == nil:
		kept.Image = p.copyFor(inputs["image"], p.Stack.ProfileOf(want).Image)
		return kept, Change{Action: Create, Reasons: []string{startsAnew}}
	case seen.Power == provider.Absent:
		return kept, Change{Action: Create, Reasons: []string{"on the volumes that it already has"}}
	case seen.Power == provider.Stopped || seen.Power == provider.Crashed:
		return kept, Change{Action: Start, ID: old.UUID, Reasons: append([]string{"it is " + string(seen.Power)}, resized...)}
	case len(resized) > 0:
		return kept, Change{Action: Restart, ID: old.UUID, Cost: NeedsRestart, Reasons: resized}
	case seen.Power == provider.Paused:
		return kept, Change{Action: Start, ID: old.UUID, Reasons: []string{strings.TrimSpace("it is paused " + seen.Why)}}
	case seen.Transient:
		return kept, Change{Action: Finish, ID: old.UUID, Reasons: []string{"its domain was undefined, and is defined again"}}
	case !seen.Progress.Ready:
		return kept, Change{Action: Finish, ID: old.UUID, Reasons: []string{"it is not ready"}}
	}
	return kept, Change{}
}

// liveChange returns what a ready machine can take while it runs, or the zero Change.
func (p *planner) liveChange(m *record.Machine, profile *spec.Profile) Change {
	seen := p.Survey.Machines[m.UUID]
	reasons := p.serverDrift(m.Server, seen)
	if seen.Autostart != profile.Hardware.Autostart {
		reasons = append(reasons, fmt.Sprintf("autostart: %t -> %t", seen.Autostart, profile.Hardware.Autostart))
	}
	for _, volume := range []string{m.Seed, m.Console} {
		if volume != "" && m.Adopted == nil && !p.Survey.Has(record.Volume{Pool: m.Pool, Name: volume}) {
			reasons = append(reasons, "its volume "+volume+" was deleted, and is made again")
		}
	}
	if pushes(m, profile) && seen.Progress.Pushed != p.pushedFor(profile) {
		reasons = append(reasons, "its services get a new configuration")
	}
	if pushes(m, profile) && seen.Progress.Draining {
		reasons = append(reasons, "a roll that did not finish left some of its backends out")
	}
	if reasons == nil {
		return Change{}
	}
	return Change{Action: Update, ID: m.UUID, Reasons: reasons}
}

// newMachine makes a new incarnation. It keeps the addresses of the one before, where they still apply.
func (p *planner) newMachine(want spec.Machine, old *record.Machine, inputs map[string]string) record.Machine {
	profile, id := p.Stack.ProfileOf(want), want.ID()
	name := func(kind string) string { return p.objectName(want, kind) }
	m := record.Machine{
		ID: id, Hostname: want.Hostname, UUID: p.newUUID("machine", id.Group+"/"+id.Key), Domain: name("domain"),
		Guest: profile.FirstBoot.Guest, User: profile.FirstBoot.User,
		Pool: p.Stack.Target.Pool, Root: name("volume"), Console: name("console"),
		Image: p.copyFor(inputs["image"], profile.Image), CDROM: p.copyFor(inputs["cdrom"], profile.CDROM), Inputs: inputs,
	}
	switch m.Guest {
	case stack.CloudInit:
		m.Seed = name("cloudinit-disk")
	case stack.Ignition:
		m.Seed = name("ignition")
	}
	for _, disk := range profile.Hardware.Disks {
		if m.Disks == nil {
			m.Disks = map[string]string{}
		}
		m.Disks[disk.Name] = name("disk-" + disk.Name)
	}
	for i, nic := range want.NICs {
		next := p.newNIC(nic)
		if old != nil && i < len(old.NICs) && old.NICs[i].Network == nic.Network {
			was, network := old.NICs[i], p.plan.Record.Network(nic.Network)
			inherits := network.CIDR.Contains(was.Address) && (!network.Borrowed() || profile.FirstBoot.Addressing == stack.Static)
			if inherits && !next.Address.IsValid() && !p.fixed[place{nic.Network, was.Address}] {
				next.Address = was.Address
			}
			if next.MAC == "" && next.Address == was.Address {
				next.MAC = was.MAC
			}
		}
		m.NICs = append(m.NICs, next)
	}
	if profile.Server != nil {
		p.newServer(&m, old, profile)
	}
	return m
}

func (p *planner) objectName(m spec.Machine, kind string) string {
	return strings.TrimSuffix(strings.Join([]string{p.Stack.Name, m.Group, kind, m.Suffix}, "-"), "-")
}

func (p *planner) newNIC(nic spec.NIC) record.NIC {
	return record.NIC{Network: nic.Network, MAC: nic.MAC, Address: fixedAddress(nic, p.plan.Record.Network(nic.Network)), Model: nic.Model}
}

func (p *planner) newUUID(kind, key string) string {
	return uuid.NewSHA1(uuid.Nil, []byte(strings.Join([]string{p.Nonce, p.Stack.Name, kind, key}, "\x00"))).String()
}

// exists reports whether anything of a recorded machine is on the hypervisor.
func (p *planner) exists(m *record.Machine) bool {
	seen := p.Survey.Machines[m.UUID]
	if m.Server != nil {
		return seen.Remains || m.Server.FloatingNetwork != "" && seen.OwnFloatingIP.IsValid() ||
			slices.ContainsFunc(slices.Collect(maps.Keys(m.Disks)), func(name string) bool { return seen.Disks[name] > 0 })
	}
	return seen.Power != provider.Absent || seen.Disk > 0 || slices.ContainsFunc(m.Volumes()[1:], p.Survey.Has)
}

func (p *planner) removeMachine(m *record.Machine) {
	seen := p.Survey.Machines[m.UUID]
	if seen.ForeignDisk {
		p.warn("volume %s stays, since it is not the root disk that Drover made", m.Root)
	}
	if p.warnOfCopies(m); !p.exists(m) {
		return
	}
	for _, volume := range slices.Sorted(maps.Keys(seen.Layers)) {
		p.warn("%s stays, since Drover did not make it. It is of no use without volume %s", seen.Layers[volume], volume)
	}
	change := Change{Action: Remove, Kind: Machine, Name: m.Hostname, ID: m.UUID, Cost: LosesData}
	for _, name := range slices.Sorted(maps.Keys(seen.Disks)) {
		change.Reasons = append(change.Reasons, "removes "+diskKey+name)
	}
	p.noteFloatingIP(&change, m)
	p.change(change)
	p.stopFirst(m, change)
}

func describe(m *record.Machine, size spec.Size) string {
	text := fmt.Sprintf("%d CPU, %s", size.CPUs, bytes(size.Memory))
	if m.Server != nil {
		text = describeServer(m.Server)
	}
	if address := m.NICs[0].Address; address.IsValid() {
		text += ", " + address.String()
	}
	return text
}

// bytes writes a size as a stack file would, and never rounds a whole number of MiB.
func bytes(n int64) string {
	switch {
	case n%(1<<30) == 0:
		return fmt.Sprintf("%dGiB", n>>30)
	case n%(1<<20) == 0:
		return fmt.Sprintf("%dMiB", n>>20)
	}
	return strings.ReplaceAll(humanize.IBytes(uint64(n)), " ", "")
}
