package libvirt

// This file counts the PCI slots that a running domain has left for new devices.

import (
	"encoding/xml"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/stack"
)

const (
	rootPort = "pcie-root-port"
	// pciSlots is the number of slots on the bus of an i440FX machine.
	pciSlots = 32
	// sparePorts is how many devices a new q35 machine can take while it runs. Each needs a root port, and those cannot be hot-plugged.
	sparePorts = 4
)

// addRootPorts gives a q35 machine a port for each of its devices, and sparePorts more.
func addRootPorts(list *libvirtxml.DomainDeviceList) {
	const agentChannelAndRNG = 2
	count := sparePorts + agentChannelAndRNG + len(list.Disks) + len(list.Interfaces) + len(list.Filesystems)
	list.Controllers = append(list.Controllers, libvirtxml.DomainController{Type: "pci", Model: "pcie-root"})
	list.Controllers = append(list.Controllers, slices.Repeat([]libvirtxml.DomainController{{Type: "pci", Model: rootPort}}, count)...)
}

// socketsOf says what can be plugged into a running domain.
func socketsOf(running, defined *libvirtxml.Domain) (sockets hostplan.Sockets, err error) {
	text, err := xml.Marshal(running.Devices)
	if err != nil {
		return sockets, err
	}
	// libvirtxml has a separate list for each kind of device. Here, only their addresses matter.
	var all struct {
		Devices []struct {
			Address struct {
				Type string `xml:"type,attr"`
				Bus  string `xml:"bus,attr"`
				Slot string `xml:"slot,attr"`
			} `xml:"address"`
		} `xml:",any"`
	}
	if err := xml.Unmarshal(text, &all); err != nil {
		return sockets, err
	}
	buses, slots := map[string]bool{}, map[string]bool{"0x00": true}
	for _, d := range all.Devices {
		if at := d.Address; at.Type == "pci" {
			if buses[at.Bus] = true; at.Bus == "0x00" {
				slots[at.Slot] = true
			}
		}
	}
	for _, controller := range running.Devices.Controllers {
		switch {
		case controller.Type == string(stack.SCSI):
			sockets.SCSI = true
		case controller.Model == "pci-root":
			sockets.Free += pciSlots - len(slots)
		case controller.Model == "pcie-root":
			sockets.Express = true
		case controller.Model == rootPort && !buses[fmt.Sprintf("0x%02x", *controller.Index)]:
			sockets.Free++
		}
	}
	for _, plugged := range running.Devices.Interfaces {
		if lingers(&plugged, defined) {
			sockets.LingeringMACs = append(sockets.LingeringMACs, plugged.MAC.Address)
		}
	}
	return sockets, nil
}
