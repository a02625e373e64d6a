package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// machineKey is the metadata of a volume or a server that holds its machine's UUID.
const machineKey = "drover:machine"

func (c *cloud) volumes(ctx context.Context, opts volumes.ListOpts) ([]volumes.Volume, error) {
	if c.cinder == nil {
		return nil, nil
	}
	return all(ctx, "volumes", volumes.List(c.cinder, opts), volumes.ExtractVolumes)
}

// ownVolumes lists a machine's volumes with that name, or with any if it is empty. Those in use come first.
func (c *cloud) ownVolumes(ctx context.Context, m *record.Machine, name string) ([]volumes.Volume, error) {
	if len(m.Volumes()) == 0 {
		return nil, nil
	}
	found, err := c.volumes(ctx, volumes.ListOpts{Name: name, Metadata: map[string]string{machineKey: m.UUID}})
	found = slices.DeleteFunc(found, func(v volumes.Volume) bool { return v.Metadata[machineKey] != m.UUID })
	slices.SortFunc(found, func(a, b volumes.Volume) int {
		return cmp.Or(len(b.Attachments)-len(a.Attachments), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return found, err
}

// EnsureVolumes implements provider.Machines.
func (p *Provider) EnsureVolumes(ctx context.Context, m provider.Machine) error {
	return p.do(ctx, func(c *cloud) error {
		s, err := c.serverOrFreeName(ctx, m.Machine)
		switch {
		case err != nil:
			return err
		case s != nil && s.Status == statusStopped && m.Root != "":
			return c.grow(ctx, m)
		case s != nil:
			return nil
		}
		if m.Root != "" {
			if err := c.ensureVolume(ctx, m, m.Root, m.Profile.Size.Disk); err != nil {
				return err
			}
		}
		return each(m.Profile.Hardware.Disks, func(disk spec.Disk) error { return c.ensureVolume(ctx, m, m.Disks[disk.Name], disk.Size) })
	})
}

func (c *cloud) ensureVolume(ctx context.Context, m provider.Machine, name string, size int64) error {
	find := func() ([]volumes.Volume, error) {
		found, err := c.ownVolumes(ctx, m.Machine, name)
		return slices.DeleteFunc(found, func(v volumes.Volume) bool { return v.Status == "deleting" }), err
	}
	remove := func(v volumes.Volume) error { return c.removeVolume(ctx, v) }
	var fresh bool
	v, err := ensure(find, func() error {
		fresh = true
		return c.createVolume(ctx, m, name, size)
	}, remove)
	if err != nil {
		return err
	}
	err = c.awaitVolume(ctx, m, v.ID)
	if errors.Is(err, errVolumeFailed) && (fresh || v.Status == "creating" || v.Status == "downloading") {
		// It holds nothing, and would stand in the way of the next try.
		return errors.Join(err, remove(v))
	}
	return err
}

var errVolumeFailed = errors.New("failed in Cinder")

func (c *cloud) createVolume(ctx context.Context, m provider.Machine, name string, size int64) error {
	if c.cinder == nil {
		return fault.Permanent("the cloud has no Cinder, and so no volumes").Try("remove disks and openstack.boot_volume")
	}
	namesakes, err := c.volumes(ctx, volumes.ListOpts{Name: name})
	if err != nil {
		return err
	}
	bases, err := c.bases(ctx, name)
	if err != nil {
		return err
	}
	if len(bases) > 0 || slices.ContainsFunc(namesakes, func(v volumes.Volume) bool { return v.Metadata[machineKey] != m.UUID }) {
		return provider.Foreign("volume", name)
	}
	opts := volumes.CreateOpts{
		Name: name, Size: int(spec.WholeGiB(size) >> 30), VolumeType: m.Profile.Server.VolumeType, Metadata: map[string]string{machineKey: m.UUID},
	}
	if name == m.Root {
		if opts.ImageID, err = c.imageOf(ctx, m); err != nil {
			return err
		}
	}
	return explain(volumes.Create(unbroken(ctx), c.cinder, opts, nil).Err, "create volume %s", name)
}

// awaitVolume waits until Cinder has no work in hand on a volume.
func (c *cloud) awaitVolume(ctx context.Context, m provider.Machine, id string) error {
	return await(ctx, m.Profile.Readiness.Timeout, func() (string, error) {
		v, err := volumes.Get(ctx, c.cinder, id).Extract()
		switch {
		case err != nil:
			return "", explain(err, "look at volume %s", id)
		case slices.Contains([]string{"creating", "downloading", "extending", "detaching"}, v.Status):
			return fmt.Sprintf("volume %s is still %s", cmp.Or(v.Name, id), v.Status), nil
		case v.Status == "error" || v.Status == "error_extending":
			return "", fault.Permanent("volume %s has %w, with the state %s", cmp.Or(v.Name, id), errVolumeFailed, v.Status).Try("`openstack volume message list` may say why")
		}
		return "", nil
	})
}

func (c *cloud) grow(ctx context.Context, m provider.Machine) error {
	root, err := c.volumeNamed(ctx, m.Machine, m.Root)
	if err != nil {
		return err
	}
	if size := int(m.Profile.Size.Disk >> 30); size > root.Size && root.Status != "extending" {
		if err := volumes.ExtendSize(ctx, c.cinder, root.ID, volumes.ExtendSizeOpts{NewSize: size}).ExtractErr(); err != nil {
			return explain(err, "grow volume %s", root.Name)
		}
	}
	return c.awaitVolume(ctx, m, root.ID)
}

func (c *cloud) volumeNamed(ctx context.Context, m *record.Machine, name string) (volumes.Volume, error) {
	found, err := c.ownVolumes(ctx, m, name)
	if err == nil && len(found) == 0 {
		err = vanished("volume", name)
	}
	if err != nil {
		return volumes.Volume{}, err
	}
	return found[0], nil
}

// removeVolume returns once the volume is gone. Nova lets go of it a while after its server has gone.
func (c *cloud) removeVolume(ctx context.Context, v volumes.Volume) error {
	return await(ctx, removalTime, func() (string, error) {
		now, err := volumes.Get(ctx, c.cinder, v.ID).Extract()
		switch {
		case err != nil:
			return "", gone(err, "look at volume %s", v.Name)
		case slices.Contains([]string{"available", "error", "error_extending", "error_restoring"}, now.Status):
			err = gone(volumes.Delete(ctx, c.cinder, v.ID, nil).ExtractErr(), "remove volume %s", v.Name)
		case now.Status == "error_deleting":
			err = fault.Permanent("Cinder failed to delete volume %s", v.Name).Try("ask the cloud's operator to reset its state")
		}
		return fmt.Sprintf("volume %s is still %s", v.Name, now.Status), err
	})
}
