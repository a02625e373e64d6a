package libvirt

import (
	"context"
	"path"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// UsersOf implements provider.ImageUsers. It reads every domain, the volumes' own pools, and the other pools of type dir.
// It refreshes none of those others, because libvirt stops a pool whose refresh fails.
func (p *Provider) UsersOf(ctx context.Context, volumes []record.Volume) (map[record.Volume][]provider.ImageUser, error) {
	return withConn(ctx, p, p.slowTimeout, func(c *conn) (map[record.Volume][]provider.ImageUser, error) {
		others, err := p.volumesNear(c, volumes)
		if err != nil {
			return nil, err
		}
		paths, byPath := map[record.Volume]string{}, map[string][]provider.ImageUser{}
		for _, v := range others {
			paths[v.Volume], byPath[v.Backing] = path.Clean(v.Path), append(byPath[v.Backing], provider.ImageUser{Volume: v.Volume})
		}
		handles, _, err := c.ConnectListAllDomains(1, 0)
		if err != nil {
			return nil, err
		}
		domains, err := describeAll(handles, func(d golibvirt.Domain) (provider.DomainInfo, error) { return c.domainInfo(d, paths) })
		if err != nil {
			return nil, err
		}
		for _, domain := range domains {
			for file := range domain.Files {
				byPath[file] = append(byPath[file], provider.ImageUser{Domain: domain.Name})
			}
		}
		users := map[record.Volume][]provider.ImageUser{}
		for _, v := range volumes {
			if file, exists := paths[v]; exists {
				users[v] = byPath[file]
			}
		}
		return users, nil
	})
}

// volumesNear describes the volumes of the pools that UsersOf reads.
func (p *Provider) volumesNear(c *conn, volumes []record.Volume) (all []provider.VolumeInfo, err error) {
	pools, _, err := c.ConnectListAllStoragePools(1, golibvirt.ConnectListStoragePoolsActive)
	if err != nil {
		return nil, err
	}
	for _, pool := range pools {
		if slices.ContainsFunc(volumes, func(v record.Volume) bool { return v.Pool == pool.Name }) {
			if err := p.refresh(c, pool); err != nil {
				return nil, err
			}
		} else if doc, err := c.describePool(pool); err != nil || doc.Type != "dir" {
			continue
		}
		handles, _, err := c.StoragePoolListAllVolumes(pool, 1, 0)
		if err != nil {
			return nil, err
		}
		for _, handle := range handles {
			switch info, err := c.volumeInfo(record.Volume{Pool: pool.Name, Name: handle.Name}); {
			case err == nil:
				all = append(all, info)
			case errorCode(err) == 0: // Any other error is about one file, which may have been deleted since the last refresh.
				return nil, err
			}
		}
	}
	return all, nil
}
