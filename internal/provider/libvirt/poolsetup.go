package libvirt

import (
	"context"
	"fmt"
	"path"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

// defaultPoolUUID is the UUID of a default pool that Drover defines. Because it is fixed, two stacks can define the pool
// at the same time, and a retry can recognise a pool that an earlier attempt defined but did not start.
const defaultPoolUUID = "6d1f4c0e-7b52-4e0a-9c3d-d207e5a1f001"

var _ provider.Pools = (*Provider)(nil)

// EnsurePool implements provider.Pools.
func (p *Provider) EnsurePool(ctx context.Context, name string, rec *record.Record) error {
	var expected []record.Volume
	if rec != nil {
		expected = slices.DeleteFunc(rec.OwnVolumes(), func(v record.Volume) bool { return v.Pool != name })
	}
	return p.do(ctx, p.slowTimeout, func(c *conn) error {
		pool, err := c.StoragePoolLookupByName(name)
		if missing(err) && name == hostplan.DefaultPool && len(expected) == 0 {
			pool, err = c.defineDefaultPool()
		}
		if err != nil {
			return err
		}
		if active, err := c.StoragePoolIsActive(pool); err != nil || active == 1 {
			return err
		}
		// Never build any other pool: its folder may be missing because a disk is not mounted.
		if err := c.startPool(pool, uuidText(pool.UUID) == defaultPoolUUID && len(expected) == 0); err != nil || len(expected) == 0 {
			return err
		}
		return p.stopIfEmpty(c, pool, expected)
	})
}

func (c *conn) defineDefaultPool() (golibvirt.StoragePool, error) {
	others, err := c.poolsByFolder()
	if err != nil {
		return golibvirt.StoragePool{}, err
	}
	folder, err := hostplan.NewPoolFolder(hostplan.DefaultPool, others)
	if err != nil {
		return golibvirt.StoragePool{}, err
	}
	doc := libvirtxml.StoragePool{Type: "dir", Name: hostplan.DefaultPool, UUID: defaultPoolUUID, Target: &libvirtxml.StoragePoolTarget{Path: folder}}
	text, err := doc.Marshal()
	if err != nil {
		return golibvirt.StoragePool{}, err
	}
	pool, err := c.StoragePoolDefineXML(text, 0)
	if err != nil {
		return pool, fmt.Errorf("define storage pool %s: %w", doc.Name, err)
	}
	return pool, nil
}

// startPool starts a pool. A new pool also gets its folder, and starts with the host from then on.
func (c *conn) startPool(pool golibvirt.StoragePool, isNew bool) error {
	flags := golibvirt.StoragePoolCreateNormal
	if isNew {
		flags = golibvirt.StoragePoolCreateWithBuild
		if err := c.StoragePoolSetAutostart(pool, 1); err != nil {
			return err
		}
	}
	failure := c.StoragePoolCreate(pool, flags)
	if failure == nil {
		return nil
	}
	// Another stack may have started it first, or may be starting it now.
	if active, err := c.StoragePoolIsActive(pool); err != nil || active == 1 {
		return err
	}
	if code := errorCode(failure); code == golibvirt.ErrOperationInvalid || slices.Contains(accessCodes, code) {
		return fmt.Errorf("start storage pool %q: %w", pool.Name, failure)
	}
	return fault.Permanent("storage pool %q is stopped, and does not start: %v", pool.Name, failure).
		Try("on the hypervisor, mount or create the pool's folder, and run the command again; %s shows the pool's settings", c.virsh.Command("pool-dumpxml", pool.Name))
}

// stopIfEmpty stops a pool that has just started, if it has none of the expected volumes. The likely cause is a disk that is
// not mounted. If the pool kept running, the next plan would take the volumes for lost, and create new ones under the mount point.
func (p *Provider) stopIfEmpty(c *conn, handle golibvirt.StoragePool, expected []record.Volume) error {
	pool, err := p.surveyPool(c, handle.Name)
	if err != nil || slices.ContainsFunc(expected, func(v record.Volume) bool { return pool.Volumes[v.Name] }) {
		return err
	}
	if err := ignoreStopped(c.StoragePoolDestroy(handle)); err != nil {
		return err
	}
	return fault.Permanent("storage pool %q stays stopped, because its folder %s has none of the stack's volumes", handle.Name, pool.Folder).
		Try("on the hypervisor, mount the disk that holds them, and run the command again. If they are gone for good, run %s first", c.virsh.Command("pool-start", handle.Name))
}

// poolsByFolder lists every pool that has a folder, whether or not it is running.
func (c *conn) poolsByFolder() (map[string]hostplan.FolderOwner, error) {
	handles, _, err := c.ConnectListAllStoragePools(1, 0)
	if err != nil {
		return nil, err
	}
	docs, err := describeAll(handles, c.describePool)
	owners := map[string]hostplan.FolderOwner{}
	for _, doc := range docs {
		if doc.Target != nil {
			owners[path.Clean(doc.Target.Path)] = hostplan.FolderOwner{Pool: doc.Name, Type: doc.Type}
		}
	}
	return owners, err
}
