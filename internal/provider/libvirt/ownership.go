package libvirt

import (
	"path"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// conflictingDomain finds a domain that has the machine's name but a different UUID.
// It is either someone else's domain, or the machine's replacement.
func (c *conn) conflictingDomain(m *record.Machine) (other golibvirt.Domain, found bool, err error) {
	other, err = c.DomainLookupByName(m.Domain)
	return other, err == nil && uuidText(other.UUID) != m.UUID, ignoreMissing(err)
}

func (c *conn) checkName(m *record.Machine) error {
	_, found, err := c.conflictingDomain(m)
	if found {
		return provider.NotOwned("domain", m.Domain)
	}
	return err
}

// conflictingVolumes returns the names of the volumes that the conflicting domain uses, if there is such a domain.
func (c *conn) conflictingVolumes(m *record.Machine) (map[string]bool, error) {
	other, found, err := c.conflictingDomain(m)
	if !found {
		return nil, err
	}
	doc, err := c.describeDomain(other, golibvirt.DomainXMLInactive)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	used := map[string]bool{path.Base(consolePath(doc)): true}
	for _, disk := range doc.Devices.Disks {
		used[volumeName(disk)] = true
	}
	for _, file := range fwCfgFiles(doc) {
		used[path.Base(*file)] = true
	}
	return used, nil
}

// rootDisk returns the size of a machine's root disk, or 0 if it has none.
func (c *conn) rootDisk(rec *record.Record, m *record.Machine, defined bool) (size int64, foreign bool, err error) {
	doc, foreign, err := c.rootVolume(rec, m, defined)
	return diskSize(doc), foreign, err
}

// rootVolume describes a machine's root disk, or returns nil if it has none. A volume has no metadata that names its owner.
// So if the machine's domain is not defined, the volume counts as ours only if it is qcow2, has the expected
// backing image, and is not used by a conflicting domain. Otherwise, foreign is true.
func (c *conn) rootVolume(rec *record.Record, m *record.Machine, defined bool) (doc *libvirtxml.StorageVolume, foreign bool, err error) {
	doc, err = c.describeVolume(record.Volume{Pool: m.Pool, Name: m.Root})
	if err != nil || diskSize(doc) == 0 {
		return nil, false, ignoreMissing(err)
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
	theirs, err := c.conflictingVolumes(m)
	if err != nil {
		return nil, false, err
	}
	if theirs[m.Root] || backing != want || volumeFormat(doc) != "qcow2" {
		return nil, true, nil
	}
	return doc, false, nil
}
