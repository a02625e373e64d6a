package hostplan

import (
	"fmt"
	"path"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/stack"
)

const (
	// DefaultPool is the only pool that Drover creates.
	DefaultPool = "default"
	// ImagesFolder is libvirt's usual folder for volumes. SELinux and AppArmor let QEMU use the files in it and below it.
	ImagesFolder = "/var/lib/libvirt/images"
)

// FolderOwner is the pool that has a folder.
type FolderOwner struct{ Pool, Type string }

// NewPoolFolder chooses the folder for a new pool. libvirt does not let two pools share one.
func NewPoolFolder(name string, owners map[string]FolderOwner) (string, error) {
	owner, taken := owners[ImagesFolder]
	if name == DefaultPool && (!taken || owner.Pool == name) {
		return ImagesFolder, nil
	}
	// A pool of another type mounts a file system on its folder, which would hide a new folder inside it.
	if !taken || owner.Type == "dir" {
		folder := path.Join(ImagesFolder, name)
		if owner, taken = owners[folder]; !taken || owner.Pool == name {
			return folder, nil
		}
	}
	return "", fault.Permanent("the hypervisor has no storage pool %q, and pool %q has the folder that it would get", name, owner.Pool).
		Try("set libvirt.pool to %s", owner.Pool)
}

// checkPool returns an error if the pool cannot hold machines. The result is nil if the pool is already running.
func (h *Host) checkPool(name string) (*provider.NeededPool, error) {
	pool, exists := h.Pools[name]
	switch {
	case exists && !pool.Files:
		return nil, fault.Permanent("storage pool %q is of type %s, which cannot hold overlays", name, pool.Type).
			Try("set libvirt.pool to a pool of type dir, fs or netfs: %s lists them", h.Virsh.Command("pool-list", "--all", "--type", "dir,fs,netfs"))
	case exists && pool.Active:
		return nil, nil
	case exists:
		return &provider.NeededPool{Name: name}, nil
	}
	folder, err := NewPoolFolder(name, h.PoolFolders)
	if err != nil {
		return nil, err
	}
	if name != DefaultPool {
		return nil, fault.Permanent("the hypervisor has no storage pool %q", name).
			Try("set libvirt.pool to an existing pool, or create this one: %s", h.Virsh.DefinePool(name, folder))
	}
	return &provider.NeededPool{Name: name, NewFolder: folder}, nil
}

// planPool checks the stack's pool, and plans to create or start it if necessary.
func (p planner) planPool() {
	needed, err := p.host.checkPool(p.Stack.Target.Pool)
	if p.Refuse(err); needed != nil {
		p.Pools = append(p.Pools, *needed)
	}
}

// poolFindings returns the pool's part of `drover doctor`.
func (h *Host) poolFindings(name string) []provider.Finding {
	// With less free space than this, even one ordinary guest may not fit.
	const lowSpace = 5 << 30

	finding := provider.Finding{Check: "pool", Level: provider.OK}
	switch needed, err := h.checkPool(name); {
	case err != nil:
		return provider.Problems("pool", err)
	case needed == nil:
		finding = checkFree("pool", name+" has ", h.Pools[name].Free, lowSpace, "free some space, or set libvirt.pool to another pool")
	case needed.NewFolder == "":
		finding.Detail = name + " is stopped: `drover up` starts it"
	default:
		finding.Detail = fmt.Sprintf("%s does not exist yet: `drover up` creates it in %s", name, needed.NewFolder)
	}
	return []provider.Finding{finding}
}

// PoolStopped is the error for a pool that Drover must read but does not start, as in an import.
func PoolStopped(name string) error {
	return fault.Permanent("%w", provider.StoppedPools{name}).Try("on the hypervisor, run `sudo virsh pool-start %s`", shell.Quote(name))
}

// CheckSpace returns an error unless the pool has room for that many bytes.
func CheckSpace(name string, pool provider.Pool, need int64) error {
	if pool.Free >= need {
		return nil
	}
	return fault.Permanent("pool %s is too full: it has %s free, and needs %s", name, provider.FormatSize(pool.Free), provider.FormatSize(need)).
		Try("free some space, or set libvirt.pool to another pool")
}

// checkBorrowedImages refuses an image that names a volume which the pool does not have. It can check only a running pool.
func (p planner) checkBorrowedImages() {
	for _, base := range p.Next.Bases {
		if base.Borrowed && !base.Complete && p.host.Pools[base.Volume.Pool].Active {
			p.Refuse(fault.Permanent("image: pool %s has no volume %q", base.Volume.Pool, base.Volume.Name).
				Try("%s lists the volumes", p.host.Virsh.Command("vol-list", base.Volume.Pool)))
		}
	}
}

// folderProblem returns an error if a machine could not start in a pool, because of a character in the pool's path.
func (h *Host) folderProblem(pool string, m *record.Machine) (err error) {
	folder := h.Pools[pool].Folder
	refuse := func(characters, who string) {
		if i := strings.IndexAny(folder, characters); i >= 0 {
			err = fault.Permanent("the folder of storage pool %q, %s, has the character %c, which %s", pool, folder, folder[i], who).
				Try("set libvirt.pool to a pool whose path has none of these characters: %s", characters)
		}
	}
	// For QEMU's -fw_cfg option, libvirt escapes the path as XML, and does not escape its commas. A path that is
	// escaped in advance would not do, because libvirt also uses it to give QEMU access to the file.
	if m.Guest == stack.Ignition {
		refuse(`,'"&<>`, "libvirt cannot pass to QEMU in the path of an Ignition config")
	}
	// libvirt puts each path between quotes in the machine's AppArmor profile, where it counts as a pattern.
	if h.Security == AppArmor {
		refuse(`"[]{}\`, "libvirt cannot write in an AppArmor profile")
	}
	return err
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
