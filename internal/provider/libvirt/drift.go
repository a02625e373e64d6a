package libvirt

// This file detects manual changes to a domain, both in its definition and in the running guest.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

// rootTarget is the root disk's name in a domain that Drover made.
const rootTarget = "vda"

// observeDomain fills in seen from the domain's two XML descriptions: the stored definition and, if it is running, the live one.
func (c *conn) observeDomain(seen *observed, domain golibvirt.Domain, defined *libvirtxml.Domain, rec *record.Record, m *record.Machine) error {
	if defined.Name != m.Domain {
		seen.Renamed = defined.Name
	}
	seen.Layers, seen.Shares = layers(defined, m), sharesOf(defined)
	docs := []*libvirtxml.Domain{defined}
	seen.RemovedNICs = removedNICs(defined, nil, m)
	if isLive(domain) {
		running, err := c.describeDomain(domain, 0)
		if err != nil {
			return err
		}
		seen.RemovedNICs = removedNICs(defined, running, m)
		if seen.Sockets, err = socketsOf(running, defined); err != nil {
			return err
		}
		docs = append(docs, running)
		if seen.Unplugged, err = c.unplugged(running, defined, rec, m); err != nil {
			return err
		}
		seen.OtherDisks, seen.Screen, seen.Shares = otherDisks(running, m), screenAddress(running, m), sharesOf(running)
		if cpus, memory := sizeOf(running, m); (cpus != seen.CPUs || memory != seen.Memory) && m.Adopted == nil {
			seen.Drift = append(seen.Drift, "it runs with other CPUs or memory than its definition has")
		}
	}
	for _, doc := range docs {
		disks, macs := lostDevices(doc, m)
		seen.LostDisks, seen.LostNICs = append(seen.LostDisks, disks...), append(seen.LostNICs, macs...)
		seen.RootDetached = seen.RootDetached || rootDetached(doc, m)
	}
	for i, nic := range m.NICs {
		if why := connectionProblem(interfaceOf(defined, nic), rec, m, nic); why != "" {
			seen.Drift = append(seen.Drift, fmt.Sprintf("interface %d %s", i, why))
		}
	}
	seen.Drift = distinct(append(seen.Drift, seen.Unplugged...))
	seen.LostDisks, seen.LostNICs = distinct(seen.LostDisks), distinct(seen.LostNICs)
	return nil
}

func distinct(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// lostDevices returns the names of the machine's extra disks, and the MACs of its interfaces, that are missing from doc.
func lostDevices(doc *libvirtxml.Domain, m *record.Machine) (disks, macs []string) {
	for name, volume := range m.Disks {
		// After an external snapshot, the disk has a different file but the same serial.
		if !slices.ContainsFunc(doc.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return d.Serial == name || volumeName(d) == volume }) {
			disks = append(disks, name)
		}
	}
	slices.Sort(disks)
	for _, nic := range m.NICs {
		// An imported machine may have no interface at all. Its primary NIC in the record then has no MAC.
		if nic.MAC != "" && interfaceOf(doc, nic) == nil {
			macs = append(macs, nic.MAC)
		}
	}
	return disks, macs
}

// layers finds the disks for which the domain uses a file other than the machine's volume, as it does after an external snapshot.
// It maps the name of each such volume to that file.
func layers(doc *libvirtxml.Domain, m *record.Machine) (files map[string]hostplan.Layer) {
	for _, disk := range doc.Devices.Disks {
		own := m.Disks[disk.Serial]
		if isRoot(disk, m) {
			own = m.Root
		}
		if file := volumeName(disk); own != "" && file != own {
			if files == nil {
				files = map[string]hostplan.Layer{}
			}
			files[own] = hostplan.Layer{File: cmp.Or(file, disk.Target.Dev), Target: disk.Target.Dev}
		}
	}
	return files
}

func rootDetached(doc *libvirtxml.Domain, m *record.Machine) bool {
	return m.Adopted == nil && !slices.ContainsFunc(doc.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return isRoot(d, m) })
}

// isRoot reports whether a disk is the machine's root disk, even if an external snapshot has given it a different file.
func isRoot(disk libvirtxml.DomainDisk, m *record.Machine) bool {
	return volumeName(disk) == m.Root || m.Adopted == nil && disk.Target.Dev == rootTarget
}

// interfaceOf returns the interface in doc that has the NIC's MAC, or nil.
func interfaceOf(doc *libvirtxml.Domain, nic record.NIC) *libvirtxml.DomainInterface {
	if i := slices.IndexFunc(doc.Devices.Interfaces, func(i libvirtxml.DomainInterface) bool { return strings.EqualFold(i.MAC.Address, nic.MAC) }); i >= 0 {
		return &doc.Devices.Interfaces[i]
	}
	return nil
}

// connectionProblem says why an interface is not connected to its network, or returns "". The device may be nil.
func connectionProblem(device *libvirtxml.DomainInterface, rec *record.Record, m *record.Machine, nic record.NIC) string {
	network := rec.Network(nic.Network)
	if device == nil || network == nil || m.Adopted != nil {
		return ""
	}
	if device.Link != nil && device.Link.State == "down" {
		return "has its link down"
	}
	var connected bool
	switch source := cmp.Or(device.Source, &libvirtxml.DomainInterfaceSource{}); {
	case source.Network != nil:
		connected = source.Network.Network == cmp.Or(network.Existing, network.Name)
	case network.Existing != "":
		connected = true // a running domain may show the bridge or host device behind an existing network, and not its name
	case source.Bridge != nil:
		connected = source.Bridge.Bridge == network.Bridge
	}
	if !connected {
		return "was moved to another network"
	}
	return ""
}

// unplugged describes each interface of a running domain that carries no traffic.
func (c *conn) unplugged(running, defined *libvirtxml.Domain, rec *record.Record, m *record.Machine) (found []string, err error) {
	for i, nic := range m.NICs {
		device := interfaceOf(running, nic)
		if device != nil && lingers(device, defined) {
			continue
		}
		why := connectionProblem(device, rec, m, nic)
		if why == "" && device != nil && device.Source != nil && device.Source.Network != nil {
			if why, err = c.lostPort(device.Source.Network); err != nil {
				return nil, err
			}
		}
		if why != "" {
			found = append(found, fmt.Sprintf("interface %d %s", i, why))
		}
	}
	return found, nil
}

// lostPort says why an interface is no longer on its network's bridge, or returns "". When a network stops,
// libvirt deletes its bridge and its ports. Starting the network again does not reconnect the guests.
func (c *conn) lostPort(source *libvirtxml.DomainInterfaceSourceNetwork) (string, error) {
	if source.PortID == "" {
		return "", nil
	}
	port, err := parseUUID(source.PortID)
	if err != nil {
		return "", err
	}
	network, err := c.NetworkLookupByName(source.Network)
	if err == nil {
		_, err = c.NetworkPortLookupByUUID(network, port)
	}
	if missing(err) || errorCode(err) == golibvirt.ErrNoNetworkPort || errorCode(err) == golibvirt.ErrOperationInvalid {
		return "was unplugged when network " + source.Network + " was stopped", nil
	}
	return "", err
}

// otherDisks lists the disks, shared folders and host devices that a domain can write to, apart from the machine's own volumes.
func otherDisks(doc *libvirtxml.Domain, m *record.Machine) (names []string) {
	for _, disk := range doc.Devices.Disks {
		name := volumeName(disk)
		own := isRoot(disk, m) && name != "" || m.Disks[disk.Serial] != "" || slices.ContainsFunc(m.Volumes(), func(v record.Volume) bool { return v.Name == name })
		if !own && disk.ReadOnly == nil && disk.Source != nil {
			names = append(names, cmp.Or(name, disk.Target.Dev))
		}
	}
	for _, folder := range doc.Devices.Filesystems {
		if folder.ReadOnly == nil && !isReadOnlyShare(folder) {
			names = append(names, "a shared folder")
		}
	}
	if len(doc.Devices.Hostdevs) > 0 {
		names = append(names, "a device of the host")
	}
	return names
}
