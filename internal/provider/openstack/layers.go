package openstack

// Neither Nova nor Cinder can tag the image that it makes. So the image is created with a property that marks it as unfinished.
// One request later swaps that property for the tag. Servers that start from the layer therefore never inherit the property.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

const (
	// unfinishedProperty holds the name of the layer that an image is about to become.
	unfinishedProperty = "drover_unfinished_layer"
	// saveTimeout limits the wait for a disk to be copied to Glance.
	saveTimeout = 2 * time.Hour
)

// rootDisk is the disk of a builder, which the cloud can copy to Glance.
type rootDisk interface {
	// busy says what the cloud is doing to the disk, or returns "" if it does nothing.
	busy(ctx context.Context) (string, error)
	// save asks for the copy. When it returns, the image exists and the disk is busy, unless the copy has already ended.
	save(ctx context.Context, name string) error
	// failure is the error for a copy that has ended without a usable image.
	failure() error
	// gibibytes is the disk's size.
	gibibytes() int
}

// layerClaim returns the name of the claim on making an image of a machine's disk.
func layerClaim(m *record.Machine) string { return "@layer-of-" + m.Server.SlotID }

// dropLayerClaim removes the claim of an attempt that did not see the response. Call it once that request can have no more effect.
func (c *cloud) dropLayerClaim(ctx context.Context, m *record.Machine) error {
	_, err := c.waitForClaim(ctx, layerClaim(m), func() (bool, error) { return true, nil })
	return err
}

func isUnfinishedLayer(image images.Image) bool {
	return property(image, unfinishedProperty) == image.Name
}

// ownImages lists the project's images of that name that have Drover's tag or are unfinished layers, oldest first.
func (c *cloud) ownImages(ctx context.Context, name string) ([]images.Image, error) {
	opts := images.ListOpts{Owner: c.project.ID, Name: nameFilter(name), Sort: "created_at:asc,id:asc"}
	found, err := listAll(ctx, "images", images.List(c.glance, opts), images.ExtractImages)
	return filter(found, func(image images.Image) bool {
		return image.Name == name && (slices.Contains(image.Tags, baseTag) || isUnfinishedLayer(image))
	}), err
}

// SaveLayer implements provider.Images. It deletes a server that boots from a volume, and keeps the volume.
func (p *Provider) SaveLayer(ctx context.Context, m *record.Machine, layer record.Volume) error {
	return p.do(ctx, func(c *cloud) error {
		disk, err := c.rootDiskOf(ctx, m)
		if err != nil {
			return err
		}
		saved, err := c.awaitLayer(ctx, m, disk, layer.Name)
		if err != nil {
			return err
		}
		if err := c.dropLayerClaim(ctx, m); err != nil {
			return err
		}
		found, err := c.ownImages(ctx, layer.Name)
		if err != nil {
			return err
		}
		duplicates := filter(found, func(image images.Image) bool { return image.ID != saved.ID && isUnfinishedLayer(image) })
		if err := c.removeImages(ctx, duplicates); err != nil || !isUnfinishedLayer(saved) {
			return err
		}
		// Cinder sets no min_disk, and not every Glance works out virtual_size. One of them must tell how large a disk the layer needs.
		return explain(images.Update(uninterruptible(ctx), c.glance, saved.ID, images.UpdateOpts{
			images.ReplaceImageTags{NewTags: []string{baseTag}},
			images.ReplaceImageMinDisk{NewMinDisk: max(saved.MinDiskGigabytes, disk.gibibytes())},
			images.UpdateImageProperty{Op: images.RemoveOp, Name: unfinishedProperty},
		}).Err, "tag image %s", layer.Name)
	})
}

// awaitLayer returns an active image of the disk. It asks for one, unless an earlier attempt's copy has succeeded or is still running.
func (c *cloud) awaitLayer(ctx context.Context, m *record.Machine, disk rootDisk, name string) (saved images.Image, err error) {
	var found []images.Image
	var doing string
	begun := func() (_ bool, err error) {
		// Read the disk first. If it is idle and the image is not active after that, nothing will complete the image.
		if doing, err = disk.busy(ctx); err == nil {
			found, err = c.ownImages(ctx, name)
		}
		return doing != "" || len(found) > 0, err
	}
	asked := false
	err = await(ctx, saveTimeout, func() (string, error) {
		if _, err := begun(); err != nil {
			return "", err
		}
		active := filter(found, isActive)
		finished := filter(found, func(image images.Image) bool { return !isUnfinishedLayer(image) })
		switch {
		case len(finished)+len(active) > 0:
			saved = slices.Concat(finished, active)[0]
			return "", nil
		case doing != "":
			return doing, nil
		}
		if err := c.removeImages(ctx, found); err != nil || asked {
			return "", cmp.Or(err, disk.failure())
		}
		return "image " + name + " is still being saved", c.createOnce(ctx, layerClaim(m), begun, func() error {
			asked = true
			return disk.save(ctx, name)
		})
	})
	return saved, err
}

func (c *cloud) rootDiskOf(ctx context.Context, m *record.Machine) (rootDisk, error) {
	s, err := c.server(ctx, m)
	switch {
	case err != nil:
		return nil, err
	case s != nil && s.Status != statusStopped:
		return nil, fault.Permanent("server %s is %s, and its disk can become a layer only while it is off", s.Name, s.Status).Try("run `drover up` again")
	case m.Root != "":
		return c.freeBootVolume(ctx, m)
	case s == nil:
		return nil, goneError("server", m.Domain)
	}
	return localDisk{c, m, s}, nil
}
