package libvirt

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path"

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
		return "", fault.Permanent("volume %s is not in pool %s", v.Name, v.Pool).Try("run `drover up` again")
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
	text, err := c.StorageVolGetXMLDesc(vol, 0)
	if err != nil {
		return nil, err
	}
	doc := &libvirtxml.StorageVolume{}
	return doc, doc.Unmarshal(text)
}

// newVolume describes a sparse volume that only its owner reads: seeds and disks hold secrets.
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
	doc.Target.Compat = "1.1" // the default, 0.10, cannot discard or be resized with snapshots
	return doc
}

// ensureVolume makes a volume unless the pool has one of that name.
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
		// A libvirtd that died while making it may have left a file that the pool doesn't list.
		p.refresh(c, pool)
		return vol, fmt.Errorf("create volume %s: %w", doc.Name, err)
	}
	return vol, nil
}

// refresh makes the pool list what is really there. It fails beside any other job in the pool, and is then skipped.
func (p *Provider) refresh(c *conn, pool golibvirt.StoragePool) {
	p.refreshing.Lock()
	defer p.refreshing.Unlock()
	_ = c.StoragePoolRefresh(pool, 0)
}

func (c *conn) removeVolume(v record.Volume) error {
	vol, err := c.volume(v)
	if err == nil {
		err = c.StorageVolDelete(vol, 0)
	}
	if err := unlessMissing(err); err != nil {
		return fmt.Errorf("delete volume %s: %w", v.Name, err)
	}
	return nil
}

// RemoveVolume implements provider.Site.
func (p *Provider) RemoveVolume(ctx context.Context, v record.Volume) error {
	return p.do(ctx, p.slow, func(c *conn) error { return c.removeVolume(v) })
}

// Upload implements provider.Site.
func (p *Provider) Upload(ctx context.Context, v record.Volume, content io.Reader, size int64) error {
	return p.do(ctx, p.slow, func(c *conn) error { return p.upload(c, v, content, size) })
}

func (p *Provider) upload(c *conn, v record.Volume, content io.Reader, size int64) error {
	// An earlier attempt may still be writing. It keeps the deleted file, and this one gets a new one.
	if err := c.removeVolume(v); err != nil {
		return err
	}
	vol, err := p.ensureVolume(c, v.Pool, newVolume(v.Name, "raw", 0))
	if err != nil {
		return err
	}
	if err := c.StorageVolUpload(vol, content, 0, uint64(size), 0); err != nil {
		c.socket.Close() // the stream's state is unknown
		return fmt.Errorf("upload volume %s: %w", v.Name, err)
	}
	_, _, written, err := c.StorageVolGetInfoFlags(vol, uint32(golibvirt.StorageVolGetPhysical))
	if err == nil && written != uint64(size) {
		return fmt.Errorf("upload volume %s: %d of %d bytes arrived", v.Name, written, size)
	}
	return err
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
	backing, want := "", ""
	if doc.BackingStore != nil {
		backing = path.Base(doc.BackingStore.Path)
	}
	if base := rec.Base(m.Image); base != nil {
		want = base.Volume.Name
	}
	if !defined && backing != want {
		return 0, true, nil
	}
	return int64(doc.Capacity.Value), false, nil
}

// EnsureVolumes implements provider.Machines.
func (p *Provider) EnsureVolumes(ctx context.Context, m provider.Machine) error {
	return p.do(ctx, p.slow, func(c *conn) error {
		state, err := c.inspect(m.Machine)
		if err != nil {
			return err
		}
		if err := p.ensureRoot(c, m, state.Power); err != nil {
			return err
		}
		docs := []*libvirtxml.StorageVolume{newVolume(m.Console, "raw", 0)}
		for _, disk := range m.Profile.Hardware.Disks {
			if name, recorded := m.Disks[disk.Name]; recorded {
				docs = append(docs, newDisk(name, disk.Size))
			}
		}
		for _, doc := range docs {
			if _, err := p.ensureVolume(c, m.Pool, doc); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *Provider) ensureRoot(c *conn, m provider.Machine, power provider.Power) error {
	root, defined := record.Volume{Pool: m.Pool, Name: m.Root}, power != provider.Absent
	size, foreign, err := c.rootDisk(m.Record, m.Machine, defined)
	if err == nil && foreign {
		// What libvirt noted of a file that was still being written looks foreign too.
		if pool, err := c.StoragePoolLookupByName(m.Pool); err == nil {
			p.refresh(c, pool)
		}
		size, foreign, err = c.rootDisk(m.Record, m.Machine, defined)
	}
	switch {
	case err != nil:
		return err
	case foreign:
		return fault.Permanent("volume %s exists, and is not this stack's", m.Root)
	case size == 0 && defined:
		return fault.Permanent("volume %s is gone", m.Root).Try("run `drover up` again to replace the machine")
	case size == 0:
		return p.createRoot(c, m)
	case size < m.Profile.Size.Disk && power != provider.Running && power != provider.Paused:
		vol, err := c.volume(root)
		if err != nil {
			return err
		}
		return c.StorageVolResize(vol, uint64(m.Profile.Size.Disk), 0)
	}
	return nil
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
	// An empty file of that name is an earlier attempt's.
	if err := c.removeVolume(record.Volume{Pool: m.Pool, Name: m.Root}); err != nil {
		return err
	}
	_, err := p.ensureVolume(c, m.Pool, doc)
	return err
}

// Console implements provider.Guests. The log is a volume, so that it can be read from any host.
func (p *Provider) Console(ctx context.Context, m *record.Machine) ([]byte, error) {
	return ask(ctx, p, p.quick, func(c *conn) ([]byte, error) {
		vol, err := c.volume(record.Volume{Pool: m.Pool, Name: m.Console})
		if err != nil {
			return nil, unlessMissing(err)
		}
		var log bytes.Buffer
		if err := c.StorageVolDownload(vol, &log, 0, 0, 0); err != nil {
			c.socket.Close() // the stream's state is unknown
			return nil, err
		}
		if log.Len() > 0 {
			return log.Bytes(), nil
		}
		if _, doc, err := c.domainConfig(m); err == nil && consolePath(doc) == fallbackConsole(m) {
			return nil, fault.Permanent("the hypervisor's security policy keeps console logs out of the pool").
				Try("read %s on the hypervisor", fallbackConsole(m))
		}
		return nil, nil
	})
}
