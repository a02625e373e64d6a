package libvirt

import (
	"encoding/xml"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
)

// ignitionKeys are where Fedora CoreOS and Flatcar look for their configuration.
var ignitionKeys = []string{"opt/com.coreos/config", "opt/org.flatcar-linux/config"}

// slowToEmulate are CPU features that slow an emulated guest down. QEMU's default CPU has none of them, and x86-64-v3 needs none.
var slowToEmulate = []string{
	"mpx",  // bounds registers
	"la57", // five-level paging
	"erms", // makes the guest copy memory with `rep movsb`, which QEMU does one byte at a time
	"smap", // makes the kernel switch access to user memory on and off
	"pku",  // protection keys
}

// HostInfo holds the facts about the host that a domain's definition depends on.
type HostInfo struct {
	Accelerated bool
	Sharing     hostplan.Sharing
	// Model has the parts of the machine's recorded model that the host can run. It may be nil.
	Model *record.Model
	// Path returns the path of a volume's file. The definition names disks by path, because AppArmor's helper cannot resolve volume names.
	Path func(record.Volume) string
}

// DomainXML returns a machine's definition.
func DomainXML(m provider.Machine, at HostInfo) (string, error) {
	doc, err := domainDoc(m, at)
	if err != nil {
		return "", err
	}
	return doc.Marshal()
}

func domainDoc(m provider.Machine, at HostInfo) (*libvirtxml.Domain, error) {
	fragment, err := parseFragment(m.XML)
	if err != nil {
		return nil, err
	}
	owner, err := xml.Marshal(newMetadata(metadataURI, m.Machine, record.Progress{}))
	if err != nil {
		return nil, err
	}
	doc := &libvirtxml.Domain{
		Name: m.Domain, UUID: m.UUID,
		Description: m.Hostname + descriptionSuffix(m.Record.Stack),
		Metadata:    &libvirtxml.DomainMetadata{XML: string(owner)},
		Memory:      &libvirtxml.DomainMemory{Value: uint(m.Profile.Size.Memory >> 10), Unit: "KiB"},
		VCPU:        &libvirtxml.DomainVCPU{Value: uint(m.Profile.Size.CPUs)},
		OS:          operatingSystem(m),
		Features:    &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}, APIC: &libvirtxml.DomainFeatureAPIC{}},
		Clock:       &libvirtxml.DomainClock{Offset: "utc"},
		Devices:     devices(m, at),
	}
	setCPU(doc, at.Accelerated && fragment.Type != "qemu", at.Model, at.Accelerated)
	// libvirt gives the guest a new generation ID at each restore of a snapshot, and the guest then reseeds its random numbers.
	// A fragment's <os> may choose a machine type that cannot have the device.
	if fragment.OS == nil {
		doc.GenID = &libvirtxml.DomainGenID{}
	}
	if m.Guest == stack.Ignition {
		config := &libvirtxml.DomainSysInfoFWCfg{}
		for _, key := range ignitionKeys {
			config.Entry = append(config.Entry, libvirtxml.DomainSysInfoEntry{Name: key, File: at.Path(record.Volume{Pool: m.Pool, Name: m.Seed})})
		}
		doc.SysInfo = []libvirtxml.DomainSysInfo{{FWCfg: config}}
	}
	applyFragment(doc, fragment)
	setShares(doc, m.Profile.Hardware.Shares, at.Sharing)
	if doc.OS.Type != nil && doc.OS.Type.Machine == "q35" && m.XML == "" { // The user's `xml` may have its own PCI controllers.
		addRootPorts(doc.Devices)
	}
	if at.Model != nil && at.Model.MachineType != "" && fragment.OS == nil {
		doc.OS.Type.Machine = at.Model.MachineType
	}
	return doc, nil
}

func operatingSystem(m provider.Machine) *libvirtxml.DomainOS {
	os := &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm", Arch: guestArch}}
	if m.Profile.Hardware.Firmware == stack.UEFI {
		os.Firmware, os.Type.Machine = "efi", "q35"
		os.FirmwareInfo = &libvirtxml.DomainOSFirmwareInfo{Features: []libvirtxml.DomainOSFirmwareFeature{{Name: "secure-boot", Enabled: "no"}}}
	}
	order := m.Profile.Hardware.Boot
	if len(order) == 0 && m.CDROM != "" {
		order = []stack.BootDevice{stack.BootDisk, stack.BootCDROM} // the installer boots only while the disk is not bootable
	}
	names := map[stack.BootDevice]string{stack.BootDisk: "hd", stack.BootCDROM: "cdrom", stack.BootNetwork: "network"}
	for _, device := range order {
		os.BootDevices = append(os.BootDevices, libvirtxml.DomainBootDevice{Dev: names[device]})
	}
	return os
}

// descriptionSuffix returns the text that ends the description of every domain of a stack.
func descriptionSuffix(stack string) string { return " of Drover stack " + stack }
