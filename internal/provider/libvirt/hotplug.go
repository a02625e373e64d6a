package libvirt

// This file changes the devices of a running domain. Each change is made both to the running guest and to the stored definition.

import (
	"context"
	"fmt"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// device is an element of a domain's <devices>.
type device interface{ Marshal() (string, error) }

// Plug implements provider.Devices.
func (p *Provider) Plug(ctx context.Context, m provider.Machine) error {
	return p.write(ctx, p.slowTimeout, m.Pool, func(c *conn) error {
		domain, err := c.domain(m.Machine)
		if err != nil || !isLive(domain) {
			return err
		}
		running, err := c.describeDomain(domain, 0)
		if err != nil {
			return err
		}
		if err := c.growDisks(domain, running, m); err != nil {
			return err
		}
		defined, err := c.describeDomain(domain, golibvirt.DomainXMLInactive)
		if err != nil {
			return err
		}
		// The guest comes first: a device that is only in the definition would look as if someone had detached it.
		if err := c.attachMissing(domain, running, m, golibvirt.DomainDeviceModifyLive); errorCode(err) != 0 {
			return fault.Permanent("the running machine did not take a new device: %v", err).Try("%s", provider.PlugRemedy(m.Machine))
		} else if err != nil {
			return err
		}
		return c.attachMissing(domain, defined, m, golibvirt.DomainDeviceModifyConfig)
	})
}

// attachMissing adds the devices that doc lacks. doc describes either the running guest or the definition. The flag `which` must match it.
func (c *conn) attachMissing(domain golibvirt.Domain, doc *libvirtxml.Domain, m provider.Machine, which golibvirt.DomainDeviceModifyFlags) error {
	lostDisks, lostNICs := lostDevices(doc, m.Machine)
	var lookup error
	var missing []device
	for _, disk := range extraDisks(m, lostDisks, HostInfo{Path: c.paths(&lookup)}) {
		controllers := len(doc.Devices.Controllers)
		if attach(doc.Devices, disk); len(doc.Devices.Controllers) > controllers {
			missing = append(missing, &doc.Devices.Controllers[controllers])
		}
		missing = append(missing, &disk)
	}
	if lookup != nil {
		return lookup
	}
	for _, nic := range m.NICs {
		if slices.Contains(lostNICs, nic.MAC) {
			missing = append(missing, new(networkInterface(m, nic)))
		}
	}
	for _, d := range missing {
		text, err := d.Marshal()
		if err == nil {
			err = c.DomainAttachDeviceFlags(domain, text, uint32(which))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// growDisks has QEMU grow each disk that it has open. Nothing else may write to such a file.
func (c *conn) growDisks(domain golibvirt.Domain, running *libvirtxml.Domain, m provider.Machine) error {
	sizes := map[string]int64{m.Root: m.Profile.Size.Disk}
	for _, disk := range m.Profile.Hardware.Disks {
		sizes[m.Disks[disk.Name]] = disk.Size
	}
	for _, disk := range running.Devices.Disks {
		name := volumeName(disk)
		if name == "" || sizes[name] == 0 {
			continue
		}
		// Ask QEMU for the size: the same call would also shrink a disk.
		_, has, _, err := c.DomainGetBlockInfo(domain, disk.Target.Dev, 0)
		if err == nil && has < uint64(sizes[name]) {
			err = c.DomainBlockResize(domain, disk.Target.Dev, uint64(sizes[name]), golibvirt.DomainBlockResizeBytes)
		}
		if err != nil {
			return fmt.Errorf("grow volume %s: %w", name, err)
		}
	}
	return nil
}

// RemoveNIC implements provider.Devices.
func (p *Provider) RemoveNIC(ctx context.Context, _ *record.Record, m *record.Machine, index int) error {
	return p.do(ctx, p.slowTimeout, func(c *conn) error {
		domain, doc, err := c.domainConfig(m)
		if err != nil {
			return ignoreMissing(err)
		}
		state, err := c.state(domain, doc, m)
		if err == nil && state.Why == savedToDisk { // the saved state has the interface, and could not start without its network
			err = c.resume(domain, state)
		}
		// The definition comes first: a link that is down would otherwise look like a change made by hand.
		if defined := interfaceOf(doc, m.NICs[index]); err == nil && defined != nil && !state.Transient {
			err = c.detach(domain, defined, golibvirt.DomainDeviceModifyConfig)
		}
		if err != nil || !isLive(domain) && state.Why != savedToDisk {
			return err
		}
		return c.unplug(domain, m.NICs[index])
	})
}

func (c *conn) detach(domain golibvirt.Domain, d device, which golibvirt.DomainDeviceModifyFlags) error {
	text, err := d.Marshal()
	if err != nil {
		return err
	}
	return c.DomainDetachDeviceFlags(domain, text, uint32(which))
}

// unplug takes an interface from a running guest. Only the guest can release a device, and it may never do that. So the link goes down first.
func (c *conn) unplug(domain golibvirt.Domain, nic record.NIC) error {
	running, err := c.describeDomain(domain, 0)
	if err != nil {
		return err
	}
	plugged := interfaceOf(running, nic)
	if plugged == nil {
		return nil
	}
	plugged.Link = &libvirtxml.DomainInterfaceLink{State: "down"}
	text, err := plugged.Marshal()
	if err != nil {
		return err
	}
	if err := c.DomainUpdateDeviceFlags(domain, text, golibvirt.DomainDeviceModifyLive); err != nil {
		return fmt.Errorf("set the link of interface %s down: %w", nic.MAC, err)
	}
	return ignoreAnswer(c.detach(domain, plugged, golibvirt.DomainDeviceModifyLive))
}

// lingers reports whether an interface of a running domain was removed, and only waits for the guest to release it.
func lingers(plugged *libvirtxml.DomainInterface, defined *libvirtxml.Domain) bool {
	return plugged.Link != nil && plugged.Link.State == "down" && interfaceOf(defined, record.NIC{MAC: plugged.MAC.Address}) == nil
}

// wasRemoved reports whether RemoveNIC has removed the interface with that MAC from a running domain.
func (c *conn) wasRemoved(domain golibvirt.Domain, mac string) (bool, error) {
	running, err := c.describeDomain(domain, 0)
	if err != nil {
		return false, err
	}
	defined, err := c.describeDomain(domain, golibvirt.DomainXMLInactive)
	if err != nil {
		return false, err
	}
	return isRemoved(record.NIC{MAC: mac}, defined, running), nil
}

// isRemoved reports whether RemoveNIC has nothing left to do for an interface. running is nil for a stopped domain.
func isRemoved(nic record.NIC, defined, running *libvirtxml.Domain) bool {
	if running != nil && interfaceOf(running, nic) != nil {
		return lingers(interfaceOf(running, nic), defined)
	}
	return interfaceOf(defined, nic) == nil
}

// removedNICs returns the indexes of the machine's extra interfaces that are removed.
func removedNICs(defined, running *libvirtxml.Domain, m *record.Machine) (indexes []int) {
	for i, nic := range m.NICs {
		if i > 0 && isRemoved(nic, defined, running) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
