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

	"github.com/drover-vm/drover/internal/cloudinit"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/stack"
)

const notInState = "it is not in the state"

// draft builds the stack file, the record and the list of items for an import.
type draft struct {
	*resources
	report
	folders
	state *State
	file  stackFile
	items []Item

	stackNetworks map[attachment]*stackNetwork
	primary       *stackNetwork
	// macs are the MAC addresses of the state's machines.
	macs map[string]bool
	// usedAddresses are the addresses that machines already have on the stack's own networks.
	usedAddresses map[netip.Addr]bool
	// members are the machines, in the order of the stack file.
	members []*member
}

// member is a machine as the stack file and the record will have it.
type member struct {
	*machine
	keys  machineKeys
	entry record.Machine
	// base is the backing volume of the machine's root disk, and cd the volume of its CD. Either may be nil.
	base, cd *volume
	// observedAddress is the machine's primary address, if Drover does not assign it.
	observedAddress netip.Addr
	// portable is true if every interface is on a network that the stack owns. Then nothing outside the stack depends on the MACs.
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
	d.describeNetworks()
	var members []*member
	var rootPools []string
	hostnames := namespace{}
	for _, m := range d.machines {
		next := &member{machine: m, entry: record.Machine{
			Hostname: hostnames.claim(m.hostname(), maxLabel), UUID: m.UUID, Domain: m.Name, Guest: stack.NoGuest, Adopted: &record.Adoption{},
			// These volumes do not exist. Their names include the UUID, so that they can never match someone else's volume.
			Root: in.Name + "-volume-" + m.UUID, Console: in.Name + "-console-" + m.UUID,
		}}
		next.keys = machineKeys{CPUs: int64(m.CPUs), Memory: sizeOf(m.Memory), TPM: m.TPM, Autostart: m.Autostart}
		if m.UEFI {
			next.keys.Firmware = string(stack.UEFI)
		}
		d.list(Adopt, "domain", m.Name, m.from, "")
		d.describeCD(next, transport.IsLocal(in.URI))
		d.describeBoot(next)
		d.describeDisks(next)
		d.describeOtherDevices(next)
		d.describeGuest(next, in.User)
		if err := d.describeNICs(ctx, in.Driver, next); err != nil {
			return err
		}
		if members = append(members, next); pools[next.entry.Pool].Files {
			rootPools = append(rootPools, next.entry.Pool)
		}
	}
	pool, _ := mostCommon(rootPools, func(name string) string { return name })
	d.file.Name, d.file.Libvirt = in.Name, libvirtKeys{URI: omitDefault(in.URI, localURI), Pool: omitDefault(pool, "default")}
	d.group(members)
	d.listVolumes()
	return nil
}

// hostname returns the name that DHCP gives the machine, or else the domain's name.
func (m *machine) hostname() string {
	name := m.Name
	if nics := m.from.Interfaces; len(nics) > 0 && nics[0].Hostname != "" {
		name, _, _ = strings.Cut(nics[0].Hostname, ".")
	}
	return name
}

// seed reports whether the volume holds first-boot configuration: cloud-init, Ignition or Combustion.
func (v *volume) seed() bool { return v != nil && v.from != nil && v.from.kind != volumeType }

func (d *draft) describeDisks(m *member) {
	disks := slices.DeleteFunc(slices.Clone(m.Disks), func(disk provider.DiskInfo) bool { return d.volumes[disk.Path].seed() })
	var root *volume
	if len(disks) > 0 {
		root, disks = d.volumes[disks[0].Path], disks[1:]
	}
	named := map[*volume]bool{}
	if m.keys.Image.Source, m.entry.Adopted.Rootless = "none", !root.exclusive(); root.exclusive() {
		m.entry.Pool, m.entry.Root, m.base, named[root] = root.Pool, root.Name, d.volumes[root.Backing], true
		m.keys.Image, m.keys.Disk = d.imageOf(m, root), sizeOf(root.Size)
	} else {
		d.warn("domain %s has no root disk of its own in the state, so the stack file gives it `image: none`", m.Name)
	}
	m.entry.Disks = map[string]string{}
	for _, disk := range disks {
		switch v := d.volumes[disk.Path]; {
		case !v.exclusive():
			d.warn("domain %s keeps its disk %s, but a replacement for it would not have that: `disks` has only volumes that are in the state, and that nothing else uses", m.Name, disk.Target)
		case v.Pool == cmp.Or(m.entry.Pool, v.Pool) && v.Format == "qcow2":
			keys := diskKeys{Size: sizeOf(v.Size)}
			if m.onSCSI(disk.Path) {
				keys.Bus = stack.SCSI
			}
			m.keys.Disks.add(disk.Target, keys)
			m.entry.Pool, m.entry.Disks[disk.Target], named[v] = v.Pool, v.Name, true
		default:
			v.keepUntilDown = true
			d.warn("volume %s stays until `down`, but will not be attached again if domain %s is replaced: `disks` must be qcow2, and in the root disk's pool", v.Name, m.Name)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(m.Files)) {
		if v := d.volumes[path]; v.exclusive() && !named[v] {
			m.entry.Adopted.Volumes = append(m.entry.Adopted.Volumes, v.Volume)
		}
	}
}

// imageOf returns the image from which to create a new machine like this one.
func (d *draft) imageOf(m *member, root *volume) imageKey {
	if key := d.sourceOf(cmp.Or(m.base, root)); m.base != nil || key.Source != "" {
		return key
	}
	if root.Backing != "" {
		d.warn("volume %s is built on %s, which is in no running pool, so the stack file gives it `image: none`", root.Name, root.Backing)
	}
	return imageKey{Source: "none"}
}

// sourceOf returns the source that Terraform made a volume from, or else the volume itself.
func (d *draft) sourceOf(v *volume) imageKey {
	if v.owned() && v.from.Source != "" {
		return d.sourceKey(v.from.Source, "volume "+v.Name)
	}
	return imageKey{Existing: v.Name}
}

func (d *draft) sourceKey(source, of string) imageKey {
	source, stripped := d.image(source)
	if stripped {
		d.warn("the source of %s is written to the stack file without its credentials and query string", of)
	}
	return imageKey{Source: source}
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
	_ = yaml.Unmarshal([]byte(userData), &config) // a script or a MIME archive does not parse, and names no user
	for _, user := range append([]yaml.Node{config.User}, config.Users...) {
		name := user.Value
		if user.Kind == yaml.MappingNode {
			name = cmp.Or(cloudinit.Get(&user, "name"), &user).Value
		}
		if name != "default" && userName.MatchString(name) {
			return name
		}
	}
	return ""
}

func (d *draft) describeNICs(ctx context.Context, p provider.Inspector, m *member) error {
	nics := slices.Clone(m.NICs)
	if i := slices.IndexFunc(nics, func(nic provider.NICInfo) bool {
		return d.primary != nil && d.stackNetworks[attachmentOf(nic)] == d.primary
	}); i >= 0 {
		nics = slices.Insert(slices.Delete(nics, i, i+1), 0, m.NICs[i])
	} else {
		d.warn("domain %s is not on the stack's primary network, but a replacement for it would be", m.Name)
	}
	if m.portable = true; len(nics) == 0 {
		m.entry.NICs = []record.NIC{{}}
	}
	for i, nic := range nics {
		sn := d.stackNetworks[attachmentOf(nic)]
		address, err := d.addressOf(ctx, p, m, nic)
		if err != nil {
			return err
		}
		entry, fixed := record.NIC{MAC: nic.MAC}, ""
		if sn.assigns(address) && !d.usedAddresses[address] && (i == 0) == (sn == d.primary) {
			entry.Address, fixed, d.usedAddresses[address] = address, address.String(), true
		}
		m.portable = m.portable && sn != nil && sn.own != nil
		switch {
		case i == 0:
			if m.keys.MAC, m.keys.Address = nic.MAC, fixed; fixed == "" {
				m.observedAddress = address
			}
		case sn == nil || sn == d.primary:
			d.warn("domain %s keeps its interface %s, which the stack file cannot describe", m.Name, nic.MAC)
			continue
		default:
			entry.Network = sn.key
			m.keys.NICs = append(m.keys.NICs, nicKeys{Network: sn.key, MAC: nic.MAC, Address: fixed})
		}
		m.entry.NICs = append(m.entry.NICs, entry)
	}
	if sn := d.primary; sn != nil && sn.own != nil && !sn.own.DHCP && m.keys.Guest != string(stack.NoGuest) {
		m.keys.Addressing = string(stack.Static)
	}
	return nil
}

// addressOf returns an interface's address. It tries the network's DHCP reservation, then the address that the hypervisor sees the
// guest use, then the state.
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

// record returns the record of what the stack owns. s is the compiled stack file.
func (d *draft) record(s *spec.Stack, inputs func(*spec.Profile) map[string]string) *record.Record {
	rec := &record.Record{Stack: s.Name, Jump: s.Target.Jump, Groups: s.Groups}
	for _, want := range s.Networks {
		n := record.Network{Network: want}
		for _, sn := range d.stackNetworks {
			if sn.key == want.Key && sn.own != nil {
				n.Name, n.UUID, n.Gateway, n.Adopted = sn.own.Name, sn.own.UUID, sn.own.Host.Addr(), true
			}
		}
		rec.Networks = append(rec.Networks, n)
	}
	keys := map[*volume]string{}
	addBase := func(v *volume, key string) string {
		if keys[v] == "" {
			if key == "" || rec.Base(key) != nil { // two volumes can have the same source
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
		if m.cd != nil {
			entry.CDROM = addBase(m.cd, entry.Inputs["cdrom"])
		}
		rec.Machines = append(rec.Machines, entry)
	}
	for _, path := range slices.Sorted(maps.Keys(d.volumes)) {
		if v := d.volumes[path]; v.owned() && !v.exclusive() {
			addBase(v, "")
		}
	}
	return rec
}
