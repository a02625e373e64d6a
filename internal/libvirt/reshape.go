package libvirt

import (
	"path"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
)

// volumeName returns the name of the volume behind a disk, or "".
func volumeName(disk libvirtxml.DomainDisk) string {
	switch source := disk.Source; {
	case source == nil:
	case source.File != nil:
		return path.Base(source.File.File)
	case source.Volume != nil:
		return source.Volume.Volume
	}
	return ""
}

// lostDevices lists the machine's extra disks, and the MACs of its interfaces, that a definition lacks.
func lostDevices(doc *libvirtxml.Domain, m *record.Machine) (disks, macs []string) {
	for name, volume := range m.Disks {
		// Under an external snapshot the file is another, and the serial the same.
		if !slices.ContainsFunc(doc.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return d.Serial == name || volumeName(d) == volume }) {
			disks = append(disks, name)
		}
	}
	slices.Sort(disks)
	for _, nic := range m.NICs {
		// An adopted machine may have no interface at all, and its primary one then has no MAC.
		if nic.MAC != "" && !slices.ContainsFunc(doc.Devices.Interfaces, func(i libvirtxml.DomainInterface) bool { return strings.EqualFold(i.MAC.Address, nic.MAC) }) {
			macs = append(macs, nic.MAC)
		}
	}
	return disks, macs
}

// reshape gives a stopped domain its size, and the devices that it lacks. Those that it has keep their places.
func (c *conn) reshape(domain golibvirt.Domain, state provider.State, m provider.Machine) error {
	doc, err := c.describeDomain(domain, golibvirt.DomainXMLInactive)
	if err != nil {
		return err
	}
	lostDisks, lostNICs := lostDevices(doc, m.Machine)
	var added []libvirtxml.DomainDisk
	if len(lostDisks) > 0 {
		var lookup error
		added = slices.DeleteFunc(disks(m, Placement{Path: c.paths(&lookup)}), func(d libvirtxml.DomainDisk) bool { return !slices.Contains(lostDisks, d.Serial) })
		if lookup != nil {
			return lookup
		}
	}
	size := m.Profile.Size
	if size.CPUs == state.CPUs && size.Memory == state.Memory && len(added)+len(lostNICs) == 0 {
		return nil
	}
	return c.redefine(m.Machine, domain, func(doc *libvirtxml.Domain) {
		doc.VCPU, doc.CurrentMemory = &libvirtxml.DomainVCPU{Value: uint(size.CPUs)}, nil
		doc.Memory = &libvirtxml.DomainMemory{Value: uint(size.Memory >> 10), Unit: "KiB"}
		for _, disk := range added {
			attach(doc.Devices, disk)
		}
		for _, nic := range m.NICs {
			if slices.Contains(lostNICs, nic.MAC) {
				doc.Devices.Interfaces = append(doc.Devices.Interfaces, networkInterface(m, nic))
			}
		}
	})
}

// attach adds a disk under the first name, and on SCSI at the first unit, that is free.
func attach(list *libvirtxml.DomainDeviceList, disk libvirtxml.DomainDisk) {
	for n := 1; ; n++ {
		if disk.Target.Dev = disk.Target.Dev[:2] + letters(n); disk.Address != nil {
			disk.Address.Drive.Unit = new(uint(n - 1))
		}
		if !slices.ContainsFunc(list.Disks, func(d libvirtxml.DomainDisk) bool { return d.Target.Dev == disk.Target.Dev }) {
			break
		}
	}
	list.Disks = append(list.Disks, disk)
	if disk.Target.Bus == string(stack.SCSI) && !slices.ContainsFunc(list.Controllers, func(c libvirtxml.DomainController) bool { return c.Type == "scsi" }) {
		list.Controllers = append(list.Controllers, libvirtxml.DomainController{Type: "scsi", Model: "virtio-scsi"})
	}
}
