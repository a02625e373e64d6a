package libvirt

import (
	"cmp"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
)

func devices(m provider.Machine, at HostInfo) *libvirtxml.DomainDeviceList {
	hardware := m.Profile.Hardware
	list := &libvirtxml.DomainDeviceList{
		Disks: disks(m, at),
		Serials: []libvirtxml.DomainSerial{{
			Source: &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}},
			Log:    &libvirtxml.DomainChardevLog{File: at.Path(record.Volume{Pool: m.Pool, Name: m.Console}), Append: "on"},
		}},
		Channels: []libvirtxml.DomainChannel{{
			Source: &libvirtxml.DomainChardevSource{UNIX: &libvirtxml.DomainChardevSourceUNIX{Mode: "bind"}},
			Target: &libvirtxml.DomainChannelTarget{VirtIO: &libvirtxml.DomainChannelTargetVirtIO{Name: "org.qemu.guest_agent.0"}},
		}},
		Graphics: []libvirtxml.DomainGraphic{{VNC: screen(hardware.VNC)}},
		Videos:   []libvirtxml.DomainVideo{{Model: libvirtxml.DomainVideoModel{Type: "vga"}}},
		RNGs: []libvirtxml.DomainRNG{{
			Model: "virtio", Backend: &libvirtxml.DomainRNGBackend{Random: &libvirtxml.DomainRNGBackendRandom{Device: "/dev/urandom"}},
		}},
		MemBalloon: &libvirtxml.DomainMemBalloon{Model: "none"},
	}
	for _, nic := range m.NICs {
		list.Interfaces = append(list.Interfaces, networkInterface(m, nic))
	}
	if slices.ContainsFunc(list.Disks, func(d libvirtxml.DomainDisk) bool { return d.Target.Bus == string(stack.SCSI) }) {
		list.Controllers = append(list.Controllers, libvirtxml.DomainController{Type: "scsi", Model: "virtio-scsi"})
	}
	switch {
	case m.CDROM != "":
		list.Inputs = []libvirtxml.DomainInput{{Type: "tablet", Bus: "usb"}} // an installer needs it for the mouse pointer over VNC
	case m.XML == "": // turn USB off only if there is no `xml`, since the user's devices may need it
		list.Controllers = append(list.Controllers, libvirtxml.DomainController{Type: "usb", Model: "none"})
	}
	if hardware.TPM {
		list.TPMs = []libvirtxml.DomainTPM{{
			Model: "tpm-crb", Backend: &libvirtxml.DomainTPMBackend{Emulator: &libvirtxml.DomainTPMBackendEmulator{Version: "2.0"}},
		}}
	}
	return list
}

func disks(m provider.Machine, at HostInfo) []libvirtxml.DomainDisk {
	used := map[string]int{}
	disk := func(v record.Volume, format string, bus stack.Bus) libvirtxml.DomainDisk {
		prefix := "sd"
		if bus == stack.Virtio {
			prefix = "vd"
		}
		used[prefix]++
		d := libvirtxml.DomainDisk{
			Device: "disk",
			Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: format},
			Source: fileSource(at.Path(v)),
			Target: &libvirtxml.DomainDiskTarget{Dev: prefix + diskLetters(used[prefix]), Bus: string(bus)},
		}
		if format == "raw" {
			// Say that it has no backing image. Otherwise AppArmor's helper opens the file to look, which it may do only in a few folders.
			d.BackingStore = &libvirtxml.DomainDiskBackingStore{}
		}
		if bus == stack.SCSI {
			// Without an address, libvirt puts the eighth disk on a second controller, of a model that cloud kernels have no driver for.
			d.Address = &libvirtxml.DomainAddress{Drive: &libvirtxml.DomainAddressDrive{Unit: new(uint(used[prefix] - 1))}}
		}
		return d
	}

	root := disk(record.Volume{Pool: m.Pool, Name: m.Root}, "qcow2", stack.Virtio)
	root.Driver.Discard = "unmap"
	if base := m.Record.Base(m.Image); base != nil {
		// Name the backing images in the definition, so that AppArmor and SELinux let QEMU read them.
		root.BackingStore = backingStore(at.Path(base.Volume), base.Format)
		if base.Parent != nil {
			root.BackingStore.BackingStore = backingStore(at.Path(base.Parent.Volume), base.Parent.Format)
		}
	}
	all := []libvirtxml.DomainDisk{root}
	for _, extra := range m.Profile.Hardware.Disks {
		d := disk(record.Volume{Pool: m.Pool, Name: m.Disks[extra.Name]}, "qcow2", extra.Bus)
		d.Serial, d.Driver.Discard = extra.Name, "unmap"
		all = append(all, d)
	}
	if m.Guest == stack.CloudInit {
		// The seed is a virtio disk, because cloud kernels may have no IDE or SATA driver.
		seed := disk(record.Volume{Pool: m.Pool, Name: m.Seed}, "raw", stack.Virtio)
		seed.ReadOnly = &libvirtxml.DomainDiskReadOnly{}
		all = append(all, seed)
	}
	if iso := m.Record.Base(m.CDROM); iso != nil {
		bus := stack.SCSI
		if m.Guest == stack.NoGuest {
			bus = stack.SATA // every installer has a driver for it
		}
		cdrom := disk(iso.Volume, "raw", bus)
		cdrom.Device, cdrom.ReadOnly = "cdrom", &libvirtxml.DomainDiskReadOnly{}
		all = append(all, cdrom)
	}
	return all
}

func backingStore(path, format string) *libvirtxml.DomainDiskBackingStore {
	return &libvirtxml.DomainDiskBackingStore{Format: &libvirtxml.DomainDiskFormat{Type: format}, Source: fileSource(path)}
}

func fileSource(path string) *libvirtxml.DomainDiskSource {
	return &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: path}}
}

// diskLetters returns the letters that end the name of the nth disk: "a" for 1, "z" for 26, "aa" for 27.
func diskLetters(n int) string {
	if n == 0 {
		return ""
	}
	return diskLetters((n-1)/26) + string(rune('a'+(n-1)%26))
}

func networkInterface(m provider.Machine, nic record.NIC) libvirtxml.DomainInterface {
	network := m.Record.Network(nic.Network)
	doc := libvirtxml.DomainInterface{
		MAC:    &libvirtxml.DomainInterfaceMAC{Address: nic.MAC},
		Model:  &libvirtxml.DomainInterfaceModel{Type: cmp.Or(nic.Model, "virtio")},
		Source: &libvirtxml.DomainInterfaceSource{Network: &libvirtxml.DomainInterfaceSourceNetwork{Network: cmp.Or(network.Existing, network.Name)}},
	}
	if network.Bridge != "" {
		doc.Source = &libvirtxml.DomainInterfaceSource{Bridge: &libvirtxml.DomainInterfaceSourceBridge{Bridge: network.Bridge}}
	}
	if !slices.Contains(m.Profile.Hardware.Boot, stack.BootNetwork) {
		doc.ROM = &libvirtxml.DomainROM{Enabled: "no"}
	}
	return doc
}
