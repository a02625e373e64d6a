package libvirt

import (
	"path"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// namesake finds another domain that has the machine's name: someone else's, or a later incarnation.
func (c *conn) namesake(m *record.Machine) (other golibvirt.Domain, found bool, err error) {
	other, err = c.DomainLookupByName(m.Domain)
	return other, err == nil && uuidText(other.UUID) != m.UUID, unlessMissing(err)
}

func (c *conn) checkName(m *record.Machine) error {
	_, found, err := c.namesake(m)
	if found {
		return provider.Foreign("domain", m.Domain)
	}
	return err
}

// namesakeVolumes names the volumes that the machine's namesake uses, if it has one.
func (c *conn) namesakeVolumes(m *record.Machine) (map[string]bool, error) {
	other, found, err := c.namesake(m)
	if !found {
		return nil, err
	}
	doc, err := c.describeDomain(other, golibvirt.DomainXMLInactive)
	if err != nil {
		return nil, unlessMissing(err)
	}
	used := map[string]bool{path.Base(consolePath(doc)): true}
	for _, disk := range doc.Devices.Disks {
		used[volumeName(disk)] = true
	}
	for _, info := range doc.SysInfo {
		if info.FWCfg != nil {
			for _, entry := range info.FWCfg.Entry {
				used[path.Base(entry.File)] = true
			}
		}
	}
	return used, nil
}

// rootDisk returns the size of a machine's root disk, or 0 if it has none.
func (c *conn) rootDisk(rec *record.Record, m *record.Machine, defined bool) (size int64, foreign bool, err error) {
	doc, foreign, err := c.rootVolume(rec, m, defined)
	return diskSize(doc), foreign, err
}

// rootVolume describes a machine's root disk, or returns nil if it has none. Volumes carry no
// metadata, so one that no domain of ours uses must prove itself by the base that it is built on.
func (c *conn) rootVolume(rec *record.Record, m *record.Machine, defined bool) (doc *libvirtxml.StorageVolume, foreign bool, err error) {
	doc, err = c.describeVolume(record.Volume{Pool: m.Pool, Name: m.Root})
	if err != nil || diskSize(doc) == 0 {
		return nil, false, unlessMissing(err)
	}
	if defined {
		return doc, false, nil
	}
	backing, want := "", ""
	if doc.BackingStore != nil {
		backing = path.Base(doc.BackingStore.Path)
	}
	if base := rec.Base(m.Image); base != nil {
		want = base.Volume.Name
	}
	theirs, err := c.namesakeVolumes(m)
	if err != nil {
		return nil, false, err
	}
	if theirs[m.Root] || backing != want || volumeFormat(doc) != "qcow2" {
		return nil, true, nil
	}
	return doc, false, nil
}
