package openstack

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// cacheTag marks the hidden images that hold the entries of the image cache.
const cacheTag = "drover-image"

// CachedImages implements provider.Cache.
func (p *Provider) CachedImages(ctx context.Context) (entries []*record.CachedImage, err error) {
	err = p.do(ctx, func(c *cloud) error {
		found, err := c.documents(ctx, cacheTag, "")
		seen := map[string]bool{}
		for _, image := range found {
			if !seen[image.Name] { // If a request was repeated, the oldest of the documents counts.
				seen[image.Name], entries = true, append(entries, readCachedImage(image))
			}
		}
		return err
	})
	return entries, err
}

func readCachedImage(image images.Image) *record.CachedImage {
	volume := record.ParseVolume(strings.TrimPrefix(image.Name, documentName(cacheTag, "")))
	decode := func(text string) (*record.CachedImage, error) { return record.DecodeCachedImage(volume, text), nil }
	entry, err := unpackWith(decode, "the entry in Glance image "+image.ID, documentOf(image))
	if err != nil {
		return &record.CachedImage{Volume: volume, Unreadable: err}
	}
	return entry
}

// SaveCachedImage implements provider.Cache.
func (p *Provider) SaveCachedImage(ctx context.Context, entry *record.CachedImage) error {
	return p.do(ctx, func(c *cloud) error {
		found, err := c.documents(ctx, cacheTag, entry.Volume.String())
		if err != nil {
			return err
		}
		if len(found) > 0 {
			return c.setProperties(ctx, found[0], chunkProperties(pack(entry), found[0]))
		}
		_, err = c.createDocument(ctx, cacheTag, entry.Volume.String(), pack(entry))
		return err
	})
}

// ForgetCachedImage implements provider.Cache.
func (p *Provider) ForgetCachedImage(ctx context.Context, volume record.Volume) error {
	return p.do(ctx, func(c *cloud) error {
		found, err := c.documents(ctx, cacheTag, volume.String())
		if err != nil {
			return err
		}
		return c.removeImages(ctx, found)
	})
}

// DescribeImages implements provider.Images.
func (p *Provider) DescribeImages(ctx context.Context, bases ...record.Base) (map[record.Volume]provider.Image, error) {
	described := map[record.Volume]provider.Image{}
	return described, p.do(ctx, func(c *cloud) error {
		found, err := c.bases(ctx, "")
		for _, base := range bases {
			if i := slices.IndexFunc(found, func(image images.Image) bool { return isActive(image) && isImageOf(base, image) }); i >= 0 {
				described[base.Volume] = describeImage(found[i])
			}
		}
		return err
	})
}

// describeImage uses the image's ID as its version, because Glance never changes an image's data.
// Its size is at least min_disk, because Nova and Cinder refuse a smaller disk.
func describeImage(image images.Image) provider.Image {
	size := max(cmp.Or(image.VirtualSize, image.SizeBytes), int64(image.MinDiskGigabytes)<<30)
	return provider.Image{Format: image.DiskFormat, Size: size, Bytes: image.SizeBytes, Version: image.ID, GlanceID: image.ID}
}
