package hostplan

import (
	"fmt"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/shell"
)

// CheckPool returns an error if the pool cannot hold machines.
func (h *Host) CheckPool(name string) error {
	switch pool, ok := h.Pools[name]; {
	case !ok:
		folder := "/var/lib/libvirt/images"
		if name != "default" {
			folder += "/" + name // two pools cannot share a folder
		}
		define := fmt.Sprintf("pool-define-as %[1]s dir --target %[2]s; pool-start --build %[1]s; pool-autostart %[1]s", shell.Quote(name), shell.Quote(folder))
		return fault.Permanent("the hypervisor has no storage pool %q", name).
			Try("set libvirt.pool to an existing pool, or create this one on the hypervisor: sudo virsh %s", shell.Quote(define))
	case !pool.Active:
		return PoolStopped(name)
	case !pool.Files:
		return fault.Permanent("storage pool %q is of type %s, which cannot hold overlays", name, pool.Type).
			Try("set libvirt.pool to a pool of type dir, fs or netfs")
	}
	return nil
}

// PoolStopped is the error for a pool that is needed and not running.
func PoolStopped(name string) error {
	return fault.Permanent("storage pool %q is not running", name).Try("on the hypervisor, run `sudo virsh pool-start %s`", shell.Quote(name))
}

// CheckSpace refuses an upload that the pool has no room for.
func CheckSpace(name string, pool provider.Pool, need int64) error {
	if pool.Free >= need {
		return nil
	}
	return fault.Permanent("pool %s is too full: it has %s free, and needs %s", name, provider.FormatSize(pool.Free), provider.FormatSize(need)).
		Try("free some space, or set libvirt.pool to another pool")
}

// checkBorrowedImages refuses an image that names a volume which the pool does not have.
func (p planner) checkBorrowedImages() {
	for _, base := range p.Next.Bases {
		if base.Borrowed && !base.Complete {
			p.Refuse(fault.Permanent("image: pool %s has no volume %q", base.Volume.Pool, base.Volume.Name).
				Try("on the hypervisor, `sudo virsh vol-list %s` lists the volumes", shell.Quote(base.Volume.Pool)))
		}
	}
}

// recordFolders records the path of each pool, so that a later run notices if the pool now points to another folder.
func (p planner) recordFolders() {
	for _, name := range p.Next.Pools() {
		if folder := p.host.Pools[name].Folder; folder != "" {
			if p.Next.Folders == nil {
				p.Next.Folders = map[string]string{}
			}
			p.Next.Folders[name] = folder
		}
	}
}
