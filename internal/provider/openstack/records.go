package openstack

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
)

// hasSecret reports whether a record's image has received its data, which is the stack's secret. Until then the record is
// ignored, and the stack does not exist.
func hasSecret(image images.Image) bool {
	return !slices.Contains([]images.ImageStatus{images.ImageStatusQueued, images.ImageStatusSaving, images.ImageStatusKilled}, image.Status)
}

func readRecord(image images.Image) (*record.Record, error) {
	if !isActive(image) {
		return nil, fault.Permanent("the record of stack %s is %s in Glance", stackOf(image), image.Status).
			Try("run `openstack image set --activate %s`, or ask the cloud's operator to", image.ID)
	}
	decode := func(text string) (*record.Record, error) { return record.DecodeRecord(stackOf(image), text) }
	return unpackWith(decode, "the record in Glance image "+image.ID, documentOf(image))
}

// stackOf returns the name of the stack whose record an image holds.
func stackOf(image images.Image) string {
	return strings.TrimPrefix(image.Name, documentName(recordTag, ""))
}

// List implements provider.Records.
func (p *Provider) List(ctx context.Context, except ...string) (records []*record.Record, err error) {
	err = p.do(ctx, func(c *cloud) error {
		found, err := c.documents(ctx, recordTag, "")
		if err != nil {
			return err
		}
		for _, image := range found {
			if !hasSecret(image) || slices.Contains(except, stackOf(image)) {
				continue
			}
			rec, err := readRecord(image)
			if err != nil {
				rec = &record.Record{Stack: stackOf(image), Unreadable: err}
			}
			records = append(records, rec)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(records, func(a, b *record.Record) int { return strings.Compare(a.Stack, b.Stack) })
	return slices.CompactFunc(records, func(a, b *record.Record) bool { return a.Stack == b.Stack }), nil
}

// Load implements provider.Records.
func (p *Provider) Load(ctx context.Context, stack string) (rec *record.Record, secret record.Secret, err error) {
	err = p.do(ctx, func(c *cloud) error {
		found, err := c.documents(ctx, recordTag, stack)
		i := slices.IndexFunc(found, hasSecret)
		if err != nil || i < 0 {
			return err
		}
		if rec, err = readRecord(found[i]); err != nil {
			return err
		}
		data, err := imagedata.Download(ctx, c.glance, found[i].ID).Extract()
		if err == nil {
			defer data.Close()
			_, err = io.ReadFull(data, secret[:])
		}
		if err = explain(err, "read the secret of stack %s from Glance", stack); forbidden(err) {
			return nil // treat the secret as lost: `down` works without it
		}
		return err
	})
	return rec, secret, err
}

// Save implements provider.Records.
func (p *Provider) Save(ctx context.Context, rec *record.Record, secret record.Secret) error {
	packed := pack(rec)
	if len(packed) > maxDocumentSize {
		return fault.Permanent("the record of %d machines takes %d bytes, and the most is %d", len(rec.Machines), len(packed), maxDocumentSize).
			Try("split the stack")
	}
	return p.do(ctx, func(c *cloud) error {
		found, err := c.documents(ctx, recordTag, rec.Stack)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(found, hasSecret); i >= 0 {
			old, err := readRecord(found[i])
			if err != nil {
				return err
			}
			if old.ID != rec.ID {
				return provider.NameTaken(rec.Stack)
			}
			return c.setProperties(ctx, found[i], chunkProperties(packed, found[i]))
		}
		if err := c.removeImages(ctx, found); err != nil {
			return err
		}
		image, err := c.createDocument(ctx, recordTag, rec.Stack, packed)
		if err != nil {
			return err
		}
		if err = c.storeSecret(ctx, *image, secret); fault.IsPermanent(err) {
			return errors.Join(err, c.removeImages(ctx, []images.Image{*image}))
		}
		return err
	})
}

// storeSecret uploads the secret as the image's data, which makes a new record valid. It first tries a download, to check that
// the secret can be read back. That works because Glance applies its download policy even to an image with no data.
func (c *cloud) storeSecret(ctx context.Context, image images.Image, secret record.Secret) error {
	data, err := imagedata.Download(ctx, c.glance, image.ID).Extract()
	if err == nil {
		data.Close()
	}
	if err = explain(err, "try a download from Glance"); forbidden(err) {
		return fault.Permanent("the cloud forbids image downloads, and Drover keeps a stack's secret key in an image; nothing was created").Try(cloudplan.AllowDownloads)
	}
	if err != nil && statusOf(err) != http.StatusNoContent {
		return err
	}
	err = imagedata.Upload(uninterruptible(ctx), c.glance, image.ID, bytes.NewReader(secret[:])).ExtractErr()
	return explain(err, "store the secret of stack %s in Glance", stackOf(image))
}

// Forget implements provider.Records.
func (p *Provider) Forget(ctx context.Context, stack string) error {
	return p.do(ctx, func(c *cloud) error {
		found, err := c.documents(ctx, recordTag, stack)
		if err != nil {
			return err
		}
		slices.Reverse(found) // the oldest image is the valid record, so remove it last
		return c.removeImages(ctx, found)
	})
}

// KeyLost implements provider.Records.
func (*Provider) KeyLost(rec *record.Record) error { return cloudplan.KeyLost(rec) }
