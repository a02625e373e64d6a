package openstack

// This file has the two kinds of rootDisk.

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// localDisk is a root disk on the server's hypervisor. Nova copies it.
type localDisk struct {
	cloud   *cloud
	machine *record.Machine
	server  *server
}

func (d localDisk) busy(ctx context.Context) (string, error) {
	s, err := d.cloud.server(ctx, d.machine)
	if s == nil {
		return "", cmp.Or(err, goneError("server", d.server.Name))
	}
	if s.TaskState == "" {
		return "", nil
	}
	return fmt.Sprintf("server %s is still in the state %s", s.Name, s.TaskState), nil
}

func (d localDisk) save(ctx context.Context, name string) error {
	opts := servers.CreateImageOpts{Name: name, Metadata: map[string]string{unfinishedProperty: name}}
	return explain(servers.CreateImage(uninterruptible(ctx), d.cloud.nova, d.server.ID, opts).Err, "make an image of server %s", d.server.Name)
}

func (d localDisk) failure() error {
	return fault.Permanent("Nova did not save the disk of server %s (%s) to Glance", d.server.Name, d.server.ID).
		Try("check the project's quota for images, and run `drover up` again; the cloud's operator can find the cause in Nova's log")
}

func (d localDisk) gibibytes() int { return int(d.server.flavor().Disk >> 30) }

// bootVolume is a root disk in Cinder, which copies it. Nova's image of such a server would have no data, and depend on a snapshot.
type bootVolume struct {
	cloud  *cloud
	volume volumes.Volume
}

// freeBootVolume deletes the machine's server. By default, Cinder uploads no volume that is attached, and Nova detaches no boot volume.
func (c *cloud) freeBootVolume(ctx context.Context, m *record.Machine) (rootDisk, error) {
	v, err := c.volumeNamed(ctx, m, m.Root)
	if err != nil {
		return nil, err
	}
	if err := c.removeServers(ctx, m, false); err != nil {
		return nil, err
	}
	return bootVolume{c, v}, c.removeUnlisted(ctx, m)
}

func (d bootVolume) busy(ctx context.Context) (string, error) {
	switch v, err := d.cloud.volume(ctx, d.volume.ID); {
	case v == nil:
		return "", cmp.Or(err, goneError("volume", d.volume.Name))
	case v.Status == "available":
		return "", nil
	case v.Status == "error":
		return "", d.failure()
	default:
		return fmt.Sprintf("volume %s is still %s", v.Name, v.Status), nil
	}
}

func (d bootVolume) save(ctx context.Context, name string) error {
	// Cinder gives the image the volume's image metadata as properties.
	mark := volumes.ImageMetadataOpts{Metadata: map[string]string{unfinishedProperty: name}}
	if err := volumes.SetImageMetadata(ctx, d.cloud.cinder, d.volume.ID, mark).ExtractErr(); err != nil {
		return explain(err, "mark volume %s", d.volume.Name)
	}
	if err := d.dropSignature(ctx); err != nil {
		return err
	}
	// A raw image takes the volume's whole size. But Cinder cannot convert an encrypted volume, and a cloud with raw images may take no others.
	opts := volumes.UploadImageOpts{ImageName: name, DiskFormat: "qcow2", ContainerFormat: "bare", Visibility: "private"}
	if d.volume.Encrypted || d.volume.VolumeImageMetadata["disk_format"] == "raw" {
		opts.DiskFormat = "raw"
	}
	return explain(volumes.UploadImage(uninterruptible(ctx), d.cloud.cinder, d.volume.ID, opts).Err, "make an image of volume %s", d.volume.Name)
}

// dropSignature keeps the layer from inheriting what the volume says about the signature of its first image. That signature does not fit
// the layer, and Cinder fails to create a volume from an image that has the property signature_verified.
func (d bootVolume) dropSignature(ctx context.Context) error {
	cinder := d.cloud.cinder
	for key := range d.volume.VolumeImageMetadata {
		if key != "signature_verified" && !strings.HasPrefix(key, "img_signature") {
			continue
		}
		request := map[string]any{"os-unset_image_metadata": map[string]string{"key": key}}
		//nolint:bodyclose // gophercloud closes it
		_, err := cinder.Post(ctx, cinder.ServiceURL("volumes", d.volume.ID, "action"), request, nil, &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK}})
		if err := explainUnlessNotFound(err, "remove %s from volume %s", key, d.volume.Name); err != nil {
			return err
		}
	}
	return nil
}

func (d bootVolume) failure() error {
	return fault.Permanent("Cinder did not upload volume %s to Glance", d.volume.Name).
		Try("`openstack volume message list` may say why; check the project's quota for images, and run `drover up` again")
}

func (d bootVolume) gibibytes() int { return d.volume.Size }
