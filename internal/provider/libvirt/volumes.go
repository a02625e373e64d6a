package libvirt

import (
	"cmp"
	"context"
	"fmt"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

func (c *conn) volume(v record.Volume) (golibvirt.StorageVol, error) {
	pool, err := c.StoragePoolLookupByName(v.Pool)
	if err != nil {
		return golibvirt.StorageVol{}, err
	}
	return c.StorageVolLookupByName(pool, v.Name)
}

func (c *conn) volumePath(v record.Volume) (string, error) {
	vol, err := c.volume(v)
	if missing(err) {
		return "", provider.VolumeGone(v)
	}
	if err != nil {
		return "", err
	}
	return c.StorageVolGetPath(vol)
}

func (c *conn) describeVolume(v record.Volume) (*libvirtxml.StorageVolume, error) {
	vol, err := c.volume(v)
	if err != nil {
		return nil, err
	}
	return parseXML[libvirtxml.StorageVolume](c.StorageVolGetXMLDesc(vol, 0))
}

// fileLength returns the length of a volume's file, including its holes.
func (c *conn) fileLength(vol golibvirt.StorageVol) (int64, error) {
	_, _, length, err := c.StorageVolGetInfoFlags(vol, uint32(golibvirt.StorageVolGetPhysical))
	return int64(length), err
}

// volumeFormat returns the format as QEMU names it.
func volumeFormat(doc *libvirtxml.StorageVolume) string {
	if format := doc.Target.Format; format != nil && format.Type != "iso" {
		return format.Type
	}
	return "raw"
}

// newVolume describes a sparse volume. Only its owner may read it, because seeds and disks hold secrets.
func newVolume(name, format string, size int64) *libvirtxml.StorageVolume {
	return &libvirtxml.StorageVolume{
		Name:       name,
		Capacity:   &libvirtxml.StorageVolumeSize{Value: uint64(size)},
		Allocation: &libvirtxml.StorageVolumeSize{},
		Target: &libvirtxml.StorageVolumeTarget{
			Format:      &libvirtxml.StorageVolumeTargetFormat{Type: format},
			Permissions: &libvirtxml.StorageVolumeTargetPermissions{Mode: "0600"},
		},
	}
}

func newDisk(name string, size int64) *libvirtxml.StorageVolume {
	doc := newVolume(name, "qcow2", size)
	doc.Target.Compat = "1.1" // the default, 0.10, supports neither discard nor resizing a disk that has snapshots
	return doc
}

// ensureVolume creates a volume, unless the pool already has one with that name.
func (p *Provider) ensureVolume(c *conn, poolName string, doc *libvirtxml.StorageVolume) (golibvirt.StorageVol, error) {
	pool, err := c.StoragePoolLookupByName(poolName)
	if err != nil {
		return golibvirt.StorageVol{}, err
	}
	if vol, err := c.StorageVolLookupByName(pool, doc.Name); !missing(err) {
		return vol, err
	}
	text, err := doc.Marshal()
	if err != nil {
		return golibvirt.StorageVol{}, err
	}
	vol, err := c.StorageVolCreateXML(pool, text, 0)
	if err != nil {
		// If libvirtd died while it created the volume, it may have left a file that the pool does not list. Refresh, so that a retry sees it.
		return vol, cmp.Or(p.refresh(c, pool), fmt.Errorf("create volume %s: %w", doc.Name, err))
	}
	return vol, nil
}

// recreateVolume creates a volume. It first deletes any file with that name, which an earlier attempt may have left.
func (p *Provider) recreateVolume(c *conn, poolName string, doc *libvirtxml.StorageVolume) (golibvirt.StorageVol, error) {
	if err := c.removeVolume(record.Volume{Pool: poolName, Name: doc.Name}); err != nil {
		return golibvirt.StorageVol{}, err
	}
	return p.ensureVolume(c, poolName, doc)
}

// refresh makes libvirt read the pool's folder again. It does nothing if the pool is stopped, or is busy with another job.
// A failed refresh is an error only if libvirt could not read the pool and has stopped it.
func (p *Provider) refresh(c *conn, pool golibvirt.StoragePool) error {
	p.refreshMu.Lock()
	defer p.refreshMu.Unlock()
	failure := c.StoragePoolRefresh(pool, 0)
	if failure == nil || errorCode(failure) == golibvirt.ErrOperationInvalid {
		return nil
	}
	if active, err := c.StoragePoolIsActive(pool); err != nil || active == 1 {
		return err
	}
	return fault.Permanent("libvirt could not read storage pool %q, and has stopped it: %v", pool.Name, failure).
		Try("fix that error on the hypervisor, and run %s", c.virsh.Command("pool-start", pool.Name))
}

func (c *conn) removeVolume(v record.Volume) error {
	vol, err := c.volume(v)
	if err == nil {
		err = c.StorageVolDelete(vol, 0)
	}
	if err := ignoreMissing(err); err != nil {
		return fmt.Errorf("delete volume %s: %w", v.Name, err)
	}
	return nil
}

// RemoveImage implements provider.Images.
func (p *Provider) RemoveImage(ctx context.Context, base record.Base) error {
	return p.do(ctx, p.slowTimeout, func(c *conn) error { return c.removeVolume(base.Volume) })
}

// EnsureVolumes implements provider.Machines.
func (p *Provider) EnsureVolumes(ctx context.Context, m provider.Machine) error {
	return p.write(ctx, p.slowTimeout, m.Pool, func(c *conn) error {
		if err := c.checkName(m.Machine); err != nil {
			return err
		}
		state, err := c.inspect(m.Machine)
		if err != nil {
			return err
		}
		if err := p.ensureRoot(c, m, state.Power); err != nil {
			return err
		}
		for _, disk := range m.Profile.Hardware.Disks {
			if name, recorded := m.Disks[disk.Name]; recorded {
				if err := p.ensureDisk(c, record.Volume{Pool: m.Pool, Name: name}, disk.Size, state.Power); err != nil {
					return err
				}
			}
		}
		_, err = p.ensureVolume(c, m.Pool, newVolume(m.Console, "raw", 0))
		return err
	})
}

// capacity returns 0 for a volume that does not exist.
func (c *conn) capacity(v record.Volume) (int64, error) {
	doc, err := c.describeVolume(v)
	if err != nil {
		return 0, ignoreMissing(err)
	}
	return diskSize(doc), nil
}

// diskSize returns a volume's capacity, or 0 for nil. It rounds up to whole MiB, like the sizes in a stack file,
// because a disk that another tool created may have any size.
func diskSize(doc *libvirtxml.StorageVolume) int64 {
	if doc == nil || doc.Capacity == nil {
		return 0
	}
	return int64(doc.Capacity.Value+1<<20-1) >> 20 << 20
}

func (p *Provider) ensureDisk(c *conn, v record.Volume, size int64, power provider.Power) error {
	has, err := c.capacity(v)
	if err != nil {
		return err
	}
	if has > 0 {
		return c.grow(v, has, size, power)
	}
	_, err = p.recreateVolume(c, v.Pool, newDisk(v.Name, size))
	return err
}

// grow enlarges a disk, unless a guest has it open.
func (c *conn) grow(v record.Volume, from, to int64, power provider.Power) error {
	if to <= from || power == provider.Running || power == provider.Paused {
		return nil
	}
	vol, err := c.volume(v)
	if err != nil {
		return err
	}
	return c.StorageVolResize(vol, uint64(to), 0)
}

func (p *Provider) ensureRoot(c *conn, m provider.Machine, power provider.Power) error {
	root, defined := record.Volume{Pool: m.Pool, Name: m.Root}, power != provider.Absent
	size, foreign, err := c.rootDisk(m.Record, m.Machine, defined)
	if err == nil && foreign {
		// A volume also looks foreign if libvirt cached its details while it was still being written. Refresh and check again.
		if pool, err := c.StoragePoolLookupByName(m.Pool); err == nil {
			if err := p.refresh(c, pool); err != nil {
				return err
			}
		}
		size, foreign, err = c.rootDisk(m.Record, m.Machine, defined)
	}
	switch {
	case err != nil:
		return err
	case foreign:
		return provider.NotOwned("volume", m.Root)
	case defined && m.Rootless():
	case size == 0 && defined:
		return provider.VolumeGone(root)
	case size == 0:
		return p.createRoot(c, m)
	}
	return c.grow(root, size, m.Profile.Size.Disk, power)
}

func (p *Provider) createRoot(c *conn, m provider.Machine) error {
	doc := newDisk(m.Root, m.RootSize())
	if base := m.Record.Base(m.Image); base != nil {
		basePath, err := c.volumePath(base.Volume)
		if err != nil {
			return err
		}
		doc.BackingStore = &libvirtxml.StorageVolumeBackingStore{Path: basePath, Format: &libvirtxml.StorageVolumeTargetFormat{Type: base.Format}}
	}
	_, err := p.recreateVolume(c, m.Pool, doc)
	return err
}
