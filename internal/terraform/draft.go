package terraform

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

const notInState = "the state does not have it"

// draft is an estate on its way to being a stack.
type draft struct {
	*estate
	report
	folders
	state *State
	file  stackFile
	items []Item

	wires   map[attachment]*wire
	primary *wire
	// macs are those of the state's machines.
	macs map[string]bool
	// placed has the addresses that machines have on the stack's own networks.
	placed map[netip.Addr]bool
	// members are in the order of the file.
	members []*member
}

// member is a machine as the stack file and the record will have it.
type member struct {
	*machine
	keys  machineKeys
	entry record.Machine
	// base is the volume that its root disk is built on, or nil.
	base *volume
	// found is its primary address, where that is not Drover's to assign.
	found netip.Addr
	// portable says that every interface is on a network of the stack's own, so that nothing outside knows its MACs.
	portable bool
}

func (d *draft) list(action Action, kind, name string, from *instance, note string) {
	item := Item{Action: action, Kind: kind, Name: name, Note: note}
	if from != nil {
		item.Resource = from.address()
	}
	d.items = append(d.items, item)
}

// describe fills in the stack file and the list of items.
func (d *draft) describe(ctx context.Context, in *Import, pools map[string]provider.Pool) error {
	for _, m := range d.machines {
		for _, nic := range m.NICs {
			d.macs[nic.MAC] = true
		}
	}
	d.layWires()
	var members []*member
	var rootPools []string
	hostnames := namespace{}
	for _, m := range d.machines {
		next := &member{machine: m, entry: record.Machine{
			Hostname: hostnames.claim(m.hostname(), maxLabel), UUID: m.UUID, Domain: m.Name, Guest: stack.NoGuest, Adopted: &record.Adoption{},
			// These name no volume, and no one else's can come to have such a name.
			Root: in.Name + "-volume-" + m.UUID, Console: in.Name + "-console-" + m.UUID,
		}}
		next.keys = machineKeys{CPUs: int64(m.CPUs), Memory: sizeOf(m.Memory), TPM: m.TPM, Autostart: m.Autostart}
		if m.UEFI {
			next.keys.Firmware = string(stack.UEFI)
		}
		d.list(Adopt, "domain", m.Name, m.from, "")
		d.describeDisks(next)
		d.describeGuest(next, in.User)
		if err := d.describeNICs(ctx, in.Driver, next); err != nil {
			return err
		}
		if members = append(members, next); pools[next.entry.Pool].Files {
			rootPools = append(rootPools, next.entry.Pool)
		}
	}
	pool, _ := commonest(rootPools, func(name string) string { return name })
	d.file.Name, d.file.Libvirt = in.Name, libvirtKeys{URI: unless(in.URI, localURI), Pool: unless(pool, "default")}
	d.group(members)
	d.listVolumes()
	return nil
}

// hostname is the one that DHCP gives the machine, or else its domain's name.
func (m *machine) hostname() string {
	name := m.Name
	if nics := m.from.Interfaces; len(nics) > 0 && nics[0].Hostname != "" {
		name, _, _ = strings.Cut(nics[0].Hostname, ".")
	}
	return name
}

// seed reports whether the volume is what a guest reads at first boot.
func (v *volume) seed() bool { return v != nil && v.from != nil && v.from.kind != volumeType }

func (d *draft) describeDisks(m *member) {
	disks := slices.DeleteFunc(slices.Clone(m.Disks), func(disk provider.DiskInfo) bool { return d.volumes[disk.Path].seed() })
	var root *volume
	if len(disks) > 0 {
		root, disks = d.volumes[disks[0].Path], disks[1:]
	}
	named := map[*volume]bool{}
	if m.keys.Image.Source, m.entry.Adopted.Rootless = "none", !root.private(); root.private() {
		m.entry.Pool, m.entry.Root, m.base, named[root] = root.Pool, root.Name, d.volumes[root.Backing], true
		m.keys.Image, m.keys.Disk = d.imageOf(m, root), sizeOf(root.Size)
	} else {
		d.warn("domain %s has no root disk of its own in the state, so the stack file gives it `image: none`", m.Name)
	}
	m.entry.Disks = map[string]string{}
	for _, disk := range disks {
		switch v := d.volumes[disk.Path]; {
		case !v.private():
		case v.Pool == cmp.Or(m.entry.Pool, v.Pool) && v.Format == "qcow2":
			m.keys.Disks.add(disk.Target, sizeOf(v.Size))
			m.entry.Pool, m.entry.Disks[disk.Target], named[v] = v.Pool, v.Name, true
		default:
			v.loose = true
			d.warn("volume %s stays until `down`, but no machine that replaces domain %s gets it: `disks` are qcow2, and in the root disk's pool", v.Name, m.Name)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(m.Files)) {
		if v := d.volumes[path]; v.private() && !named[v] {
			m.entry.Adopted.Volumes = append(m.entry.Adopted.Volumes, v.Volume)
		}
	}
}

// imageOf says what another machine like this one would be made from.
func (d *draft) imageOf(m *member, root *volume) imageKey {
	if origin := cmp.Or(m.base, root); origin.owned() && origin.from.Source != "" {
		source, cut := d.image(origin.from.Source)
		if cut {
			d.warn("the source of volume %s loses its credentials and its query in the stack file", origin.Name)
		}
		return imageKey{Source: source}
	}
	if m.base != nil {
		return imageKey{Existing: m.base.Name}
	}
	if root.Backing != "" {
		d.warn("volume %s is built on %s, which is in no running pool, so the stack file gives it `image: none`", root.Name, root.Backing)
	}
	return imageKey{Source: "none"}
}

func (d *draft) describeGuest(m *member, user string) {
	m.keys.Guest = string(stack.NoGuest)
	for path := range m.Files {
		switch v := d.volumes[path]; {
		case !v.seed():
		case v.from.kind == cloudInitType:
			m.keys.Guest, user = "", cmp.Or(user, userOf(v.from.UserData))
		case v.from.kind == ignitionType && m.keys.Guest != "":
			m.keys.Guest = string(stack.Ignition)
		}
	}
	m.keys.User, m.entry.Adopted.User = user, user
}

var userName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]{0,31}$`)

// userOf returns the first login that a cloud-config names, or "".
func userOf(userData string) string {
	var config struct {
		User  yaml.Node   `yaml:"user"`
		Users []yaml.Node `yaml:"users"`
	}
	_ = yaml.Unmarshal([]byte(userData), &config) // a script or a MIME archive names none
	for _, user := range append([]yaml.Node{config.User}, config.Users...) {
		name := user.Value
		if user.Kind == yaml.MappingNode {
			name = cmp.Or(child(&user, "name"), &user).Value
		}
		if name != "default" && userName.MatchString(name) {
			return name
		}
	}
	return ""
}

func (d *draft) describeNICs(ctx context.Context, p provider.Inspector, m *member) error {
	nics := slices.Clone(m.NICs)
	if i := slices.IndexFunc(nics, func(nic provider.NICInfo) bool { return d.primary != nil && d.wires[attachmentOf(nic)] == d.primary }); i >= 0 {
		nics = slices.Insert(slices.Delete(nics, i, i+1), 0, m.NICs[i])
	} else {
		d.warn("domain %s is not on the stack's primary network, as it would be if it were replaced", m.Name)
	}
	if m.portable = true; len(nics) == 0 {
		m.entry.NICs = []record.NIC{{}}
	}
	for i, nic := range nics {
		w := d.wires[attachmentOf(nic)]
		address, err := d.addressOf(ctx, p, m, nic)
		if err != nil {
			return err
		}
		entry, fixed := record.NIC{MAC: nic.MAC}, ""
		if w.assigns(address) && !d.placed[address] && (i == 0) == (w == d.primary) {
			entry.Address, fixed, d.placed[address] = address, address.String(), true
		}
		m.portable = m.portable && w != nil && w.own != nil
		switch {
		case i == 0:
			if m.keys.MAC, m.keys.Address = nic.MAC, fixed; fixed == "" {
				m.found = address
			}
		case w == nil || w == d.primary:
			d.warn("domain %s keeps its interface %s, which the stack file cannot describe", m.Name, nic.MAC)
			continue
		default:
			entry.Network = w.key
			m.keys.NICs = append(m.keys.NICs, nicKeys{Network: w.key, MAC: nic.MAC, Address: fixed})
		}
		m.entry.NICs = append(m.entry.NICs, entry)
	}
	if w := d.primary; w != nil && w.own != nil && !w.own.DHCP && m.keys.Guest != string(stack.NoGuest) {
		m.keys.Addressing = string(stack.Static)
	}
	return nil
}

// addressOf goes by the network's reservation, then by what the guest is seen with, then by the state.
func (d *draft) addressOf(ctx context.Context, p provider.Inspector, m *member, nic provider.NICInfo) (netip.Addr, error) {
	if n := d.networks[nic.Network]; n != nil {
		for address, mac := range n.Reservations {
			if mac == nic.MAC {
				return address, nil
			}
		}
	}
	seen, err := p.FindAddress(ctx, &record.Machine{UUID: m.UUID, NICs: []record.NIC{{MAC: nic.MAC}}})
	if err != nil || seen.IsValid() {
		return seen, err
	}
	for _, stored := range m.from.Interfaces {
		for _, text := range stored.Addresses {
			if address, _ := netip.ParseAddr(text); strings.EqualFold(stored.MAC, nic.MAC) && address.Is4() && address.IsGlobalUnicast() {
				return address, nil
			}
		}
	}
	return netip.Addr{}, nil
}

func (d *draft) listVolumes() {
	needed := map[*volume]bool{}
	for _, m := range d.machines {
		for path := range m.Files {
			for v := d.volumes[path]; v != nil && !needed[v]; v = d.volumes[v.Backing] {
				needed[v] = true
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(d.volumes)) {
		v, action := d.volumes[path], Leave
		if needed[v] {
			action = Borrow
		}
		switch {
		case v.owned() && needed[v]:
			d.list(Adopt, "volume", v.Name, v.from, "")
		case v.owned():
			d.list(Adopt, "volume", v.Name, v.from, "no machine uses it")
		case v.from != nil:
			d.list(action, "volume", v.Name, v.from, v.sharedWith+" uses it")
		case needed[v]:
			d.list(action, "volume", v.Name, nil, notInState)
		}
	}
	for _, pool := range d.state.pools {
		d.list(Leave, "pool", pool.Name, pool, "a stack never owns a pool")
	}
}

// record returns what the stack owns, given the stack file as it compiles.
func (d *draft) record(s *spec.Stack, inputs func(*spec.Profile) map[string]string) *record.Record {
	rec := &record.Record{Stack: s.Name, Jump: s.Target.Jump, Groups: s.Groups}
	for _, want := range s.Networks {
		n := record.Network{Network: want}
		for _, w := range d.wires {
			if w.key == want.Key && w.own != nil {
				n.Name, n.UUID, n.Gateway, n.Adopted = w.own.Name, w.own.UUID, w.own.Host.Addr(), true
			}
		}
		rec.Networks = append(rec.Networks, n)
	}
	keys := map[*volume]string{}
	addBase := func(v *volume, key string) string {
		if keys[v] == "" {
			if key == "" || rec.Base(key) != nil { // two volumes can have one source
				key = v.Pool + "/" + v.Name
			}
			keys[v] = key
			rec.Bases = append(rec.Bases, record.Base{
				Key: key, Label: v.Name, Volume: v.Volume, Format: v.Format, Size: v.Size, Complete: true, Borrowed: !v.owned(),
				Adopted: v.owned(), Data: v.owned() && !v.base && !v.seed() && v.from.Source == "",
			})
		}
		return keys[v]
	}
	for i, want := range s.Machines {
		m := d.members[i]
		entry := m.entry
		entry.ID, entry.Index, entry.Pool, entry.Inputs = want.ID(), want.Index, cmp.Or(entry.Pool, s.Target.Pool), inputs(s.ProfileOf(want))
		for j := range entry.NICs {
			entry.NICs[j].Model = want.NICs[j].Model
		}
		if m.base != nil {
			entry.Image = addBase(m.base, entry.Inputs["image"])
		}
		rec.Machines = append(rec.Machines, entry)
	}
	for _, path := range slices.Sorted(maps.Keys(d.volumes)) {
		if v := d.volumes[path]; v.owned() && !v.private() {
			addBase(v, "")
		}
	}
	return rec
}
