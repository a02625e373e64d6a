package libvirt

import (
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
)

// reconfigure sets a stopped domain's CPUs, memory, screen and shared folders, and restores its missing or disconnected devices.
// Existing devices keep their addresses.
func (c *conn) reconfigure(domain golibvirt.Domain, state provider.State, m provider.Machine) error {
	doc, err := c.describeDomain(domain, golibvirt.DomainXMLInactive)
	if err != nil {
		return err
	}
	if err := c.updateShares(domain, doc, m); err != nil {
		return err
	}
	lostDisks, lostNICs := lostDevices(doc, m.Machine)
	var lookup error
	var root []libvirtxml.DomainDisk
	at := HostInfo{Path: c.paths(&lookup)}
	if rootDetached(doc, m.Machine) {
		root = disks(m, at)[:1]
	}
	added := extraDisks(m, lostDisks, at)
	if lookup != nil {
		return lookup
	}
	size := m.Profile.Size
	resized := size.CPUs != state.CPUs || size.Memory != state.Memory
	if !resized && len(root)+len(added)+len(lostNICs) == 0 && !reconnect(doc, m) && !setScreen(doc, m) {
		return nil
	}
	return c.redefine(m.Machine, domain, func(doc *libvirtxml.Domain) {
		if resized {
			doc.VCPU, doc.CurrentMemory = &libvirtxml.DomainVCPU{Value: uint(size.CPUs)}, nil
			doc.Memory = &libvirtxml.DomainMemory{Value: uint(size.Memory >> 10), Unit: "KiB"}
		}
		doc.Devices.Disks = slices.Concat(root, doc.Devices.Disks)
		for _, disk := range added {
			attach(doc.Devices, disk)
		}
		reconnect(doc, m)
		setScreen(doc, m)
		for _, nic := range m.NICs {
			if slices.Contains(lostNICs, nic.MAC) {
				doc.Devices.Interfaces = append(doc.Devices.Interfaces, networkInterface(m, nic))
			}
		}
	})
}

// extraDisks returns the machine's extra disks with those names.
func extraDisks(m provider.Machine, names []string, at HostInfo) []libvirtxml.DomainDisk {
	if len(names) == 0 {
		return nil
	}
	return slices.DeleteFunc(disks(m, at), func(d libvirtxml.DomainDisk) bool { return !slices.Contains(names, d.Serial) })
}

// reconnect puts each interface back on its network, with its link up. It reports whether that changed the definition.
func reconnect(doc *libvirtxml.Domain, m provider.Machine) (changed bool) {
	for _, nic := range m.NICs {
		if device := interfaceOf(doc, nic); connectionProblem(device, m.Record, m.Machine, nic) != "" {
			device.Source, device.Link, changed = networkInterface(m, nic).Source, nil, true
		}
	}
	return changed
}

// attach adds a disk with the first free device name. A SCSI disk gets the unit number that goes with that name.
func attach(list *libvirtxml.DomainDeviceList, disk libvirtxml.DomainDisk) {
	for n := 1; ; n++ {
		if disk.Target.Dev = disk.Target.Dev[:2] + diskLetters(n); disk.Address != nil {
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
