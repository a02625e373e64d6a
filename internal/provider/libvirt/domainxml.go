package libvirt

import (
	"encoding/xml"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
)

// ignitionKeys are where Fedora CoreOS and Flatcar look for their configuration.
var ignitionKeys = []string{"opt/com.coreos/config", "opt/org.flatcar-linux/config"}

// Placement is what a domain's definition needs to know of the host.
type Placement struct {
	Accelerated bool
	// Path returns a volume's file. Disks are given by path, since AppArmor's helper cannot resolve volumes.
	Path func(record.Volume) string
}

// DomainXML returns a machine's definition.
func DomainXML(m provider.Machine, at Placement) (string, error) {
	doc, err := domainDoc(m, at)
	if err != nil {
		return "", err
	}
	return doc.Marshal()
}

func domainDoc(m provider.Machine, at Placement) (*libvirtxml.Domain, error) {
	fragment, err := parseFragment(m.XML)
	if err != nil {
		return nil, err
	}
	owner, err := xml.Marshal(newMetadata(metadataURI, m.Machine, record.Progress{}))
	if err != nil {
		return nil, err
	}
	doc := &libvirtxml.Domain{
		Type: "kvm", Name: m.Domain, UUID: m.UUID,
		Description: m.Hostname + descriptionEnd(m.Record.Stack),
		Metadata:    &libvirtxml.DomainMetadata{XML: string(owner)},
		Memory:      &libvirtxml.DomainMemory{Value: uint(m.Profile.Size.Memory >> 10), Unit: "KiB"},
		VCPU:        &libvirtxml.DomainVCPU{Value: uint(m.Profile.Size.CPUs)},
		CPU:         &libvirtxml.DomainCPU{Mode: "host-passthrough"},
		OS:          operatingSystem(m),
		Features:    &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}, APIC: &libvirtxml.DomainFeatureAPIC{}},
		Clock:       &libvirtxml.DomainClock{Offset: "utc"},
		Devices:     devices(m, at),
	}
	if !at.Accelerated || fragment.Type == "qemu" {
		// QEMU's default model lacks x86-64-v2, without which newer distributions panic.
		// Bounds registers and five-level paging slow the emulator, and no guest needs them.
		doc.Type, doc.CPU = "qemu", &libvirtxml.DomainCPU{
			Mode: "maximum", Features: []libvirtxml.DomainCPUFeature{{Policy: "disable", Name: "mpx"}, {Policy: "disable", Name: "la57"}},
		}
	}
	if m.Guest == stack.Ignition {
		config := &libvirtxml.DomainSysInfoFWCfg{}
		for _, key := range ignitionKeys {
			config.Entry = append(config.Entry, libvirtxml.DomainSysInfoEntry{Name: key, File: at.Path(record.Volume{Pool: m.Pool, Name: m.Seed})})
		}
		doc.SysInfo = []libvirtxml.DomainSysInfo{{FWCfg: config}}
	}
	applyFragment(doc, fragment)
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
		order = []stack.BootDevice{stack.BootDisk, stack.BootCDROM} // an installer runs until the disk can boot
	}
	names := map[stack.BootDevice]string{stack.BootDisk: "hd", stack.BootCDROM: "cdrom", stack.BootNetwork: "network"}
	for _, device := range order {
		os.BootDevices = append(os.BootDevices, libvirtxml.DomainBootDevice{Dev: names[device]})
	}
	return os
}

// descriptionEnd is how the description of each of a stack's domains ends.
func descriptionEnd(stack string) string { return " of Drover stack " + stack }
