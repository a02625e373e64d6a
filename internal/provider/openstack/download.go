package openstack

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
)

// Download implements provider.Downloader.
func (p *Provider) Download(ctx context.Context, base record.Base) (file io.ReadCloser, length int64, err error) {
	err = p.do(ctx, func(c *cloud) error {
		image, err := c.activeImage(ctx, base)
		if err != nil {
			return err
		}
		if property(image, "cinder_encryption_key_id") != "" {
			return fault.Permanent("image %s is encrypted with a key of the cloud, so it would boot nowhere else", image.Name).
				Try("set openstack.volume_type to a type with no encryption, and run `drover up --rebake`")
		}
		body, err := imagedata.Download(ctx, c.glance, image.ID).Extract()
		if err = explain(err, "download image %s", image.Name); statusOf(err) == http.StatusForbidden {
			return fault.Permanent("%w", err).Try(cloudplan.AllowDownloads)
		}
		if err == nil {
			file, length = newCheckedDownload(body, image), image.SizeBytes
		}
		return err
	})
	return file, length, err
}

// checkedDownload compares an image's data with the length and the checksum that Glance has for it.
type checkedDownload struct {
	io.ReadCloser
	image images.Image
	read  int64
	// sum is nil if Glance has no checksum, as for a snapshot that was made inside Ceph.
	sum hash.Hash
}

func newCheckedDownload(body io.ReadCloser, image images.Image) *checkedDownload {
	d := &checkedDownload{ReadCloser: body, image: image}
	switch property(image, "os_hash_algo") {
	case "sha512":
		d.sum = sha512.New()
	case "sha256":
		d.sum = sha256.New()
	}
	return d
}

func (d *checkedDownload) Read(buffer []byte) (int, error) {
	n, err := d.ReadCloser.Read(buffer)
	if d.read += int64(n); d.sum != nil {
		d.sum.Write(buffer[:n])
	}
	switch {
	case err == nil:
		return n, nil
	case !errors.Is(err, io.EOF):
		return n, fmt.Errorf("download image %s: %w", d.image.Name, err)
	case d.read != d.image.SizeBytes:
		return n, fmt.Errorf("download image %s: %d of %d bytes arrived", d.image.Name, d.read, d.image.SizeBytes)
	case d.sum != nil && hex.EncodeToString(d.sum.Sum(nil)) != property(d.image, "os_hash_value"):
		return n, fmt.Errorf("download image %s: the data does not have the checksum that Glance gives", d.image.Name)
	}
	return n, io.EOF
}
