package memory

import (
	"context"
	"strconv"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// CachedImages implements provider.Cache.
func (p *Provider) CachedImages(ctx context.Context) (images []*record.CachedImage, err error) {
	err = p.do(ctx, func() error {
		for v, text := range p.cache {
			images = append(images, record.DecodeCachedImage(v, text))
		}
		return nil
	})
	return images, err
}

// SaveCachedImage implements provider.Cache.
func (p *Provider) SaveCachedImage(ctx context.Context, image *record.CachedImage) error {
	return p.do(ctx, func() error {
		p.cache[image.Volume] = record.Encode(image)
		return nil
	})
}

// ForgetCachedImage implements provider.Cache.
func (p *Provider) ForgetCachedImage(ctx context.Context, volume record.Volume) error {
	return p.do(ctx, func() error {
		delete(p.cache, volume)
		return nil
	})
}

// SaveLayer implements provider.Images. The machine's root volume is the layer.
func (*Provider) SaveLayer(context.Context, *record.Machine, record.Volume) error { return nil }

// DescribeImages implements provider.Images.
func (p *Provider) DescribeImages(ctx context.Context, bases ...record.Base) (map[record.Volume]provider.Image, error) {
	images := map[record.Volume]provider.Image{}
	return images, p.do(ctx, func() error {
		for _, base := range bases {
			if v := p.volumes[base.Volume]; v != nil {
				images[base.Volume] = v.describe()
			}
		}
		return nil
	})
}

func (v *volume) describe() provider.Image {
	return provider.Image{Format: v.Format, Size: v.Size, Bytes: v.Size, Version: strconv.Itoa(v.generation)}
}

// UsersOf implements provider.ImageUsers.
func (p *Provider) UsersOf(ctx context.Context, volumes []record.Volume) (map[record.Volume][]provider.ImageUser, error) {
	users := map[record.Volume][]provider.ImageUser{}
	return users, p.do(ctx, func() error {
		for _, base := range volumes {
			for name, v := range p.volumes {
				if v.backing == base.Name {
					users[base] = append(users[base], provider.ImageUser{Volume: name})
				}
			}
		}
		return nil
	})
}
