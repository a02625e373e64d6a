package terraform

import (
	"cmp"
	"maps"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
)

// devices are the attributes of a domain that describe its hardware.
type devices struct {
	Disks      []stateDisk `json:"disk"`
	CloudInit  string      `json:"cloudinit"`
	BootDevice []struct {
		Dev []string `json:"dev"`
	} `json:"boot_device"`
	Graphics []struct {
		Type          string `json:"type"`
		ListenType    string `json:"listen_type"`
		ListenAddress string `json:"listen_address"`
	} `json:"graphics"`
	Arch        string     `json:"arch"`
	Machine     string     `json:"machine"`
	Firmware    string     `json:"firmware"`
	Kernel      string     `json:"kernel"`
	Filesystems []struct{} `json:"filesystem"`
	XML         []struct {
		XSLT string `json:"xslt"`
	} `json:"xml"`
}

type stateDisk struct {
	VolumeID string `json:"volume_id"`
	File     string `json:"file"`
	URL      string `json:"url"`
	SCSI     bool   `json:"scsi"`
}

// path returns the disk's path on the hypervisor. In a pool of files, that is also a volume's ID.
func (s stateDisk) path() string { return path.Clean(cmp.Or(s.VolumeID, s.File)) }

// onSCSI reports whether the state attaches the disk at that path by SCSI.
func (m *machine) onSCSI(path string) bool {
	return slices.ContainsFunc(m.from.Disks, func(s stateDisk) bool { return s.SCSI && s.path() == path })
}

// cds returns the paths and the URLs of the machine's CDs, other than its cloud-init disk. Those in the state come first.
func (d *draft) cds(m *machine) (cds []string) {
	add := func(file string) {
		isDisk := slices.ContainsFunc(m.Disks, func(disk provider.DiskInfo) bool { return disk.Path == file })
		seed, _, _ := strings.Cut(m.from.CloudInit, ";")
		if m.Files[file] && file != "." && file != seed && !isDisk && !d.volumes[file].seed() && !slices.Contains(cds, file) {
			cds = append(cds, file)
		}
	}
	for _, disk := range m.from.Disks {
		if location, _, _ := strings.Cut(disk.URL, "?"); strings.HasSuffix(location, ".iso") {
			cds = append(cds, disk.URL)
		}
		add(disk.path())
	}
	for _, file := range slices.Sorted(maps.Keys(m.Files)) {
		if strings.HasSuffix(file, ".iso") {
			add(file)
		}
	}
	return cds
}

// describeCD gives the stack file the machine's first CD. local says that the hypervisor is this host.
func (d *draft) describeCD(m *member, local bool) {
	for i, cd := range d.cds(m.machine) {
		switch v := d.volumes[cd]; {
		case i > 0:
			source, _ := d.image(cd)
			d.warn("domain %s keeps its CD %s, but a replacement for it would not have that: a stack file has only one `cdrom`", m.Name, path.Base(source))
		case v != nil:
			v.keepUntilDown = true
			m.cd, m.keys.CDROM = v, d.sourceOf(v)
		case !path.IsAbs(cd) || local && readable(cd):
			m.keys.CDROM = d.sourceKey(cd, "the CD of domain "+m.Name)
		default:
			d.warn("domain %s keeps its CD %s, but a replacement for it would not have that, since it is in no pool and Drover cannot read it from here: set `cdrom`", m.Name, cd)
		}
	}
}

func readable(name string) bool {
	file, err := os.Open(name)
	return err == nil && file.Close() == nil
}

var bootDevices = map[string]stack.BootDevice{"hd": stack.BootDisk, "cdrom": stack.BootCDROM, "network": stack.BootNetwork}

// describeBoot gives the stack file the machine's boot order, unless that is the default. Call it after describeCD.
func (d *draft) describeBoot(m *member) {
	hasCD := m.keys.CDROM != imageKey{}
	var order []stack.BootDevice
	for _, block := range m.from.BootDevice {
		for _, name := range block.Dev {
			if device := bootDevices[name]; device == "" || device == stack.BootCDROM && !hasCD {
				d.warn("the stack file leaves %s out of the boot order of %s, since it gives it no such drive", name, m.from.resourceAddress())
			} else if !slices.Contains(order, device) {
				order = append(order, device)
			}
		}
	}
	usual := []stack.BootDevice{stack.BootDisk}
	if len(order) == 0 {
		order = usual // as libvirt has it
	}
	if hasCD {
		usual = []stack.BootDevice{stack.BootDisk, stack.BootCDROM}
	}
	if !slices.Equal(order, usual) {
		m.keys.Boot = order
	}
}

// describeOtherDevices gives the stack file the machine's VNC port, and warns of the hardware that it has no key for.
func (d *draft) describeOtherDevices(m *member) {
	var lost []string
	note := func(has bool, what string) {
		if has {
			lost = append(lost, what)
		}
	}
	from := m.from
	for _, screen := range from.Graphics {
		address, err := netip.ParseAddr(cmp.Or(screen.ListenAddress, "127.0.0.1"))
		if screen.Type == "vnc" && screen.ListenType == "address" && err == nil {
			m.keys.VNC = address.String()
		}
		note(screen.Type == "spice" && screen.ListenType == "address", "SPICE port")
	}
	note(len(m.Disks) > 0 && m.onSCSI(m.Disks[0].Path), "root disk on SCSI")
	note(from.Kernel != "", "direct kernel boot")
	note(len(from.Filesystems) > 0, "shared folders")
	note(from.Arch != "" && from.Arch != "x86_64", "architecture "+from.Arch)
	note(strings.Contains(from.Machine, "q35") && !m.UEFI, "machine type q35")
	note(strings.Contains(from.Firmware, "secboot") || strings.HasSuffix(from.Firmware, ".ms.fd"), "Secure Boot firmware")
	for _, xml := range from.XML {
		note(xml.XSLT != "", "XSLT changes")
	}
	if len(lost) > 0 {
		d.warn("the stack file does not have the %s of %s: its machines stay as they are, but a new or replaced one differs, unless you set `xml`",
			english.WordSeries(lost, "and"), from.resourceAddress())
	}
}
