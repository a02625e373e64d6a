package libvirt

import (
	"context"
	"errors"
	"fmt"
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
