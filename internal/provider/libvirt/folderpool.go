package libvirt

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

const (
	folderPoolAttempts = 10
	folderPoolPause    = 100 * time.Millisecond
)

// withFolderPool calls work with a storage pool for a folder of the hypervisor. libvirt can read and delete files only
// through a pool. If the folder has none, the pool is temporary: stopping it removes the pool, and leaves the files.
//
// libvirt allows one pool for each folder, so all of Drover's processes share it. One of them may stop the pool while
// another uses it. So work must be safe to retry, and must return an error if the pool is gone.
func (p *Provider) withFolderPool(c *conn, folder string, work func(golibvirt.StoragePool) error) error {
	p.refreshMu.Lock() // starting a pool also refreshes it
	defer p.refreshMu.Unlock()
	for attempt := 1; ; attempt++ {
		err := c.tryFolderPool(folder, work)
		if code := errorCode(err); code == 0 || code == golibvirt.ErrSystemError {
			return err
		}
		if attempt == folderPoolAttempts {
			// Do not wrap the error: callers would take a missing pool to mean that there is nothing to read or delete.
			return fmt.Errorf("open folder %s on the hypervisor: %s", folder, err.Error())
		}
		time.Sleep(folderPoolPause)
	}
}

func folderPoolName(folder string) string { return "drover" + strings.ReplaceAll(folder, "/", "-") }

func (c *conn) tryFolderPool(folder string, work func(golibvirt.StoragePool) error) error {
	pool, err := c.StoragePoolLookupByTargetPath(folder)
	switch {
	case missing(err):
		pool, err = c.createFolderPool(folder, nil, golibvirt.StoragePoolCreateNormal)
	case err == nil:
		err = c.StoragePoolRefresh(pool, 0)
	}
	if err != nil {
		return err
	}
	err = work(pool)
	if pool.Name != folderPoolName(folder) {
		return err
	}
	return cmp.Or(err, ignoreMissing(c.StoragePoolDestroy(pool)))
}

// makeFolder creates a folder that only root can open, and starts the pool that withFolderPool uses for it.
func (c *conn) makeFolder(folder string) error {
	if _, err := c.StoragePoolLookupByTargetPath(folder); !missing(err) {
		return err
	}
	_, err := c.createFolderPool(folder, &libvirtxml.StoragePoolTargetPermissions{Mode: "0700"}, golibvirt.StoragePoolCreateWithBuild)
	return err
}

// createFolderPool starts a folder's temporary pool. permissions may be nil.
func (c *conn) createFolderPool(folder string, permissions *libvirtxml.StoragePoolTargetPermissions, flags golibvirt.StoragePoolCreateFlags) (golibvirt.StoragePool, error) {
	doc := libvirtxml.StoragePool{Type: "dir", Name: folderPoolName(folder), Target: &libvirtxml.StoragePoolTarget{Path: folder, Permissions: permissions}}
	text, err := doc.Marshal()
	if err != nil {
		return golibvirt.StoragePool{}, err
	}
	return c.StoragePoolCreateXML(text, flags)
}
