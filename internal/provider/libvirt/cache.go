package libvirt

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// CachedImages implements provider.Cache.
func (p *Provider) CachedImages(ctx context.Context) ([]*record.CachedImage, error) {
	return withConn(ctx, p, p.quickTimeout, func(c *conn) ([]*record.CachedImage, error) {
		secrets, _, err := c.ConnectListAllSecrets(1, 0)
		if err != nil {
			return nil, err
		}
		secrets = slices.DeleteFunc(secrets, func(s golibvirt.Secret) bool { return !strings.HasPrefix(s.UsageID, cacheUsage) })
		return describeAll(secrets, func(secret golibvirt.Secret) (*record.CachedImage, error) {
			text, err := c.description(secret)
			if err != nil && !errors.Is(err, record.ErrDamaged) {
				return nil, err
			}
			return record.DecodeCachedImage(record.ParseVolume(strings.TrimPrefix(secret.UsageID, cacheUsage)), text), nil
		})
	})
}

// SaveCachedImage implements provider.Cache.
func (p *Provider) SaveCachedImage(ctx context.Context, image *record.CachedImage) error {
	return p.do(ctx, p.quickTimeout, func(c *conn) error {
		name := image.Volume.String()
		if _, err := c.defineSecret(derivedUUID(cacheUsage, name), cacheUsage+name, record.Encode(image)); err != nil {
			return fmt.Errorf("save the cache's entry for %s: %w", image.Volume.Name, err)
		}
		return nil
	})
}

// ForgetCachedImage implements provider.Cache.
func (p *Provider) ForgetCachedImage(ctx context.Context, volume record.Volume) error {
	return p.do(ctx, p.quickTimeout, func(c *conn) error { return c.removeSecret(cacheUsage + volume.String()) })
}

// SaveLayer implements provider.Images. The machine's root volume is the layer, so there is nothing to copy.
func (*Provider) SaveLayer(context.Context, *record.Machine, record.Volume) error { return nil }

// DescribeImages implements provider.Images.
func (p *Provider) DescribeImages(ctx context.Context, bases ...record.Base) (map[record.Volume]provider.Image, error) {
	return withConn(ctx, p, p.quickTimeout, func(c *conn) (map[record.Volume]provider.Image, error) {
		images := map[record.Volume]provider.Image{}
		for _, base := range bases {
			switch doc, err := c.describeVolume(base.Volume); {
			case err == nil:
				images[base.Volume] = imageOf(doc)
			case !missing(err) && errorCode(err) != golibvirt.ErrOperationInvalid: // That is the error for a stopped pool.
				return nil, err
			}
		}
		return images, nil
	})
}

// imageOf describes a volume. libvirt reads the file's times and sizes again for each description.
func imageOf(doc *libvirtxml.StorageVolume) provider.Image {
	image := provider.Image{Format: volumeFormat(doc), Size: int64(doc.Capacity.Value), Version: "unknown"}
	if doc.Allocation != nil {
		image.Bytes = int64(doc.Allocation.Value)
	}
	if doc.Target.Timestamps != nil {
		image.Version = doc.Target.Timestamps.Mtime
	}
	return image
}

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
