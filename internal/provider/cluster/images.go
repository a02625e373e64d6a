package cluster

import (
	"context"
	"io"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// This file passes each call for a pool, an image or an entry of the cache to the host that it names.

var _ interface {
	provider.Pools
	provider.Hasher
	provider.ImageUsers
	provider.Downloader
	provider.Flattener
} = (*cluster)(nil)

// onPool calls work with the driver of a pool's host.
func onPool[D any](c *cluster, pool string, work func(D) error) error {
	driver, err := driverOn[D](c, record.HostOf(pool))
	if err != nil {
		return err
	}
	return fault.OnHost(record.HostOf(pool), work(driver))
}

func (c *cluster) EnsurePool(ctx context.Context, name string, rec *record.Record) error {
	host, pool := record.SplitPool(name)
	if rec != nil {
		rec = rec.On(host)
	}
	return onPool(c, name, func(d provider.Pools) error { return d.EnsurePool(ctx, pool, rec) })
}

func (c *cluster) CheckSpace(ctx context.Context, name string, size int64) error {
	_, pool := record.SplitPool(name)
	return onPool(c, name, func(d provider.Driver) error { return d.CheckSpace(ctx, pool, size) })
}

func (c *cluster) Upload(ctx context.Context, v record.Volume, content io.Reader, size int64) error {
	return onPool(c, v.Pool, func(d provider.Driver) error { return d.Upload(ctx, v.At(""), content, size) })
}

func (c *cluster) SaveLayer(ctx context.Context, m *record.Machine, layer record.Volume) error {
	return onPool(c, layer.Pool, func(d provider.Driver) error { return d.SaveLayer(ctx, m.At(""), layer.At("")) })
}

func (c *cluster) RemoveImage(ctx context.Context, base record.Base) error {
	return onPool(c, base.Volume.Pool, func(d provider.Driver) error { return d.RemoveImage(ctx, base.At("")) })
}

func (c *cluster) SHA256(ctx context.Context, v record.Volume) (sum string, err error) {
	err = onPool(c, v.Pool, func(d provider.Hasher) (err error) {
		sum, err = d.SHA256(ctx, v.At(""))
		return err
	})
	return sum, err
}

func (c *cluster) Download(ctx context.Context, image record.Base) (file io.ReadCloser, length int64, err error) {
	err = onPool(c, image.Volume.Pool, func(d provider.Downloader) (err error) {
		file, length, err = d.Download(ctx, image.At(""))
		return err
	})
	return file, length, err
}

func (c *cluster) Flatten(ctx context.Context, overlay, flat record.Volume, report func(bytes int64)) error {
	return onPool(c, flat.Pool, func(d provider.Flattener) error { return d.Flatten(ctx, overlay.At(""), flat.At(""), report) })
}

func (c *cluster) RemoveFlat(ctx context.Context, flat record.Volume) error {
	return onPool(c, flat.Pool, func(d provider.Flattener) error { return d.RemoveFlat(ctx, flat.At("")) })
}

func (c *cluster) DescribeImages(ctx context.Context, bases ...record.Base) (map[record.Volume]provider.Image, error) {
	answers, err := gather(ctx, c, func(m *member) (map[record.Volume]provider.Image, error) {
		var own []record.Base
		for _, base := range bases {
			if base.Volume.Host() == m.host.Name {
				own = append(own, base.At(""))
			}
		}
		if len(own) == 0 {
			return nil, nil
		}
		return m.Driver.DescribeImages(ctx, own...)
	})
	images := map[record.Volume]provider.Image{}
	for _, a := range answers {
		for v, image := range a.value {
			images[v.At(a.host.Name)] = image
		}
	}
	return images, err
}

// UsersOf fails if one of the volumes' hosts is out of reach. An image must not look unused because of that.
func (c *cluster) UsersOf(ctx context.Context, volumes []record.Volume) (map[record.Volume][]provider.ImageUser, error) {
	byHost := map[string][]record.Volume{}
	for _, v := range volumes {
		byHost[v.Host()] = append(byHost[v.Host()], v.At(""))
	}
	all := map[record.Volume][]provider.ImageUser{}
	for host, own := range byHost {
		finder, err := driverOn[provider.ImageUsers](c, host)
		if err != nil {
			return nil, err
		}
		found, err := finder.UsersOf(ctx, own)
		if err != nil {
			return nil, fault.OnHost(host, err)
		}
		for v, users := range found {
			users = slices.Clone(users)
			for i, user := range users {
				if user.Domain == "" {
					users[i].Volume = user.Volume.At(host)
				}
			}
			all[v.At(host)] = users
		}
	}
	return all, nil
}

func (c *cluster) CachedImages(ctx context.Context) (images []*record.CachedImage, err error) {
	answers, err := gather(ctx, c, func(m *member) ([]*record.CachedImage, error) { return m.Store.CachedImages(ctx) })
	for _, a := range answers {
		for _, image := range a.value {
			images = append(images, image.At(a.host.Name))
		}
	}
	return images, err
}

func (c *cluster) SaveCachedImage(ctx context.Context, image *record.CachedImage) error {
	p, err := c.On(image.Volume.Host())
	if err != nil {
		return err
	}
	return fault.OnHost(image.Volume.Host(), p.Store.SaveCachedImage(ctx, image.At("")))
}

func (c *cluster) ForgetCachedImage(ctx context.Context, v record.Volume) error {
	p, err := c.On(v.Host())
	if err != nil {
		return err
	}
	return fault.OnHost(v.Host(), p.Store.ForgetCachedImage(ctx, v.At("")))
}
