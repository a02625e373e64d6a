package openstack

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/lima-vm/go-qcow2reader/image/qcow2"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// baseTag distinguishes the images that Drover uploads or bakes from other images with the same name.
const baseTag = "drover-base"

// nameFilter returns Glance's filter for an exact name. Glance reads any text before the first colon as an operator, so the
// filter always starts with the operator "eq".
func nameFilter(name string) string {
	if name == "" {
		return ""
	}
	return "eq:" + name
}

// bases lists the images that Drover uploaded to the project. An empty name matches all.
func (c *cloud) bases(ctx context.Context, name string) ([]images.Image, error) {
	return listAll(ctx, "images", images.List(c.glance, images.ListOpts{Owner: c.project.ID, Tags: []string{baseTag}, Name: nameFilter(name)}), images.ExtractImages)
}

// Upload implements provider.Images. Glance takes an image's data only once, so each attempt makes a new image.
func (p *Provider) Upload(ctx context.Context, volume record.Volume, content io.Reader, size int64) error {
	if err := p.RemoveImage(ctx, record.Base{Volume: volume}); err != nil {
		return err
	}
	return p.do(ctx, func(c *cloud) error {
		data, format := bufio.NewReaderSize(content, 1<<20), "raw"
		if start, _ := data.Peek(len(qcow2.Magic)); string(start) == qcow2.Magic {
			format = "qcow2"
		}
		image, err := images.Create(uninterruptible(ctx), c.glance, images.CreateOpts{
			Name: volume.Name, Tags: []string{baseTag}, Visibility: new(images.ImageVisibilityPrivate), DiskFormat: format, ContainerFormat: "bare",
		}).Extract()
		if err == nil {
			err = imagedata.Upload(ctx, c.glance, image.ID, data).ExtractErr()
		}
		if err == nil {
			image, err = images.Get(ctx, c.glance, image.ID).Extract()
		}
		if err == nil && (!isActive(*image) || image.SizeBytes != size) {
			err = fmt.Errorf("it is %s in Glance, with %d of its %d bytes", image.Status, image.SizeBytes, size)
		}
		return explain(err, "upload image %s", volume.Name)
	})
}

// CheckSpace implements provider.Images. It checks nothing, because Glance does not report its free space.
func (*Provider) CheckSpace(context.Context, string, int64) error { return nil }

// RemoveImage implements provider.Images.
func (p *Provider) RemoveImage(ctx context.Context, base record.Base) error {
	return p.do(ctx, func(c *cloud) error {
		found, err := c.ownImages(ctx, base.Volume.Name)
		if err != nil {
			return err
		}
		err = c.removeImages(ctx, filter(found, func(image images.Image) bool { return isImageOf(base, image) || isUnfinishedLayer(image) }))
		if statusOf(err) == http.StatusConflict { // With Ceph, a disk is a clone of its image.
			return fmt.Errorf("%w: %w", provider.ErrImageInUse, err)
		}
		return err
	})
}

// imageOf returns the ID of the image that a machine's root disk is made from.
func (c *cloud) imageOf(ctx context.Context, m provider.Machine) (string, error) {
	base := m.Record.Base(m.Image)
	if base == nil {
		return m.Server.Image, nil
	}
	image, err := c.activeImage(ctx, *base)
	return image.ID, err
}

// activeImage returns the image of a base. It fails if there is none that can be used.
func (c *cloud) activeImage(ctx context.Context, base record.Base) (images.Image, error) {
	found, err := c.bases(ctx, base.Volume.Name)
	if err != nil {
		return images.Image{}, err
	}
	i := slices.IndexFunc(found, func(image images.Image) bool { return isActive(image) && isImageOf(base, image) })
	if i < 0 {
		return images.Image{}, goneError("image", base.Volume.Name)
	}
	return found[i], nil
}

// imagesNamed lists the usable images with that name or ID.
func (c *cloud) imagesNamed(ctx context.Context, name string) ([]images.Image, error) {
	opts := images.ListOpts{Name: nameFilter(name), Status: images.ImageStatusActive}
	if uuid.Validate(name) == nil {
		// Unlike a list, this finds hidden and community images too.
		image, err := images.Get(ctx, c.glance, name).Extract()
		if err == nil && isActive(*image) {
			return []images.Image{*image}, nil
		}
		if err := explainUnlessNotFound(err, "look up image %s", name); err != nil {
			return nil, err
		}
	}
	return listAll(ctx, "images", images.List(c.glance, opts), images.ExtractImages)
}

// isActive reports whether an image has its data, and may be used.
func isActive(image images.Image) bool { return image.Status == images.ImageStatusActive }
