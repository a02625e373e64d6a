package libvirt

import (
	"path"

	golibvirt "github.com/digitalocean/go-libvirt"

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

// rootDisk looks at the volume that has the name of a machine's root disk. Volumes carry no
// metadata, so one that no domain of ours uses must prove itself by the base that it is built on.
func (c *conn) rootDisk(rec *record.Record, m *record.Machine, defined bool) (size int64, foreign bool, err error) {
	doc, err := c.describeVolume(record.Volume{Pool: m.Pool, Name: m.Root})
	if err != nil {
		return 0, false, unlessMissing(err)
	}
	if doc.Capacity == nil || doc.Capacity.Value == 0 {
		return 0, false, nil
	}
	if defined {
		return diskSize(doc), false, nil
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
		return 0, false, err
	}
	if theirs[m.Root] || backing != want || volumeFormat(doc) != "qcow2" {
		return 0, true, nil
	}
	return diskSize(doc), false, nil
}
