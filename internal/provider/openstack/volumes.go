package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/availabilityzones"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/volumeattach"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

func (c *cloud) volumes(ctx context.Context, opts volumes.ListOpts) ([]volumes.Volume, error) {
	if c.cinder == nil {
		return nil, nil
	}
	return listAll(ctx, "volumes", volumes.List(c.cinder, opts), volumes.ExtractVolumes)
}

// volume returns nil if Cinder has no volume with that ID.
func (c *cloud) volume(ctx context.Context, id string) (*volumes.Volume, error) {
	if c.cinder == nil {
		return nil, nil
	}
	v, err := volumes.Get(ctx, c.cinder, id).Extract()
	if err != nil {
		return nil, explainUnlessNotFound(err, "look up volume %s", id)
	}
	return v, nil
}

// ownVolume returns the machine's volume of that name, or nil.
func (c *cloud) ownVolume(ctx context.Context, m *record.Machine, name string) (*volumes.Volume, error) {
	if id := m.Server.IDs.Volumes[name]; id != "" {
		return c.volume(ctx, id)
	}
	found, err := c.volumes(ctx, volumes.ListOpts{Metadata: map[string]string{slotKey: m.Server.SlotID}})
	return pickVolume(m, name, m.Server.IDs.Server, found), err
}

// EnsureVolumes implements provider.Machines.
func (p *Provider) EnsureVolumes(ctx context.Context, m provider.Machine) error {
	return p.do(ctx, func(c *cloud) error {
		s, err := c.serverOrFreeName(ctx, m.Machine)
		if err != nil {
			return err
		}
		if s == nil {
			if err := c.removeLeftovers(ctx, m.Machine); err != nil {
				return err
			}
		}
		ensure := func(name string, size int64) error {
			v, err := c.ensureVolume(ctx, m, name, size)
			if err != nil || int64(v.Size)<<30 >= size || s != nil && s.power() != provider.Stopped && !s.buildFailed() {
				return err
			}
			return c.growVolume(ctx, m, v, int(size>>30))
		}
		if m.Root != "" {
			if err := ensure(m.Root, m.Profile.Size.Disk); err != nil {
				return err
			}
		}
		return forEach(m.Profile.Hardware.Disks, func(disk spec.Disk) error { return ensure(m.Disks[disk.Name], disk.Size) })
	})
}

// growVolume grows a volume, and then checks its size. If Cinder's scheduler finds no space, the volume keeps its old size and
// shows no error.
func (c *cloud) growVolume(ctx context.Context, m provider.Machine, v *volumes.Volume, gib int) error {
	if err := volumes.ExtendSize(ctx, c.cinder, v.ID, volumes.ExtendSizeOpts{NewSize: gib}).ExtractErr(); err != nil {
		return explain(err, "grow volume %s", v.Name)
	}
	grown, err := c.awaitVolume(ctx, m, v.ID)
	if err == nil && grown.Size < gib {
		return fault.Permanent("Cinder did not grow volume %s to %dGiB, and it still has %dGiB; its back end may be full", v.Name, gib, grown.Size).
			Try("`openstack volume message list` says why; set the size back to %dGiB and run `drover up` to start the machine as it was", grown.Size)
	}
	return err
}

// volumeClaim returns the name of the claim on creating a machine's volume. Drover never deletes a second volume with the same
// marks, so it must not create one.
func volumeClaim(m *record.Machine, name string) string {
	return "@volume-" + name + "-of-" + m.Server.SlotID
}

func (c *cloud) ensureVolume(ctx context.Context, m provider.Machine, name string, size int64) (*volumes.Volume, error) {
	var v *volumes.Volume
	var fresh bool
	err := c.createOnce(ctx, volumeClaim(m.Machine, name), func() (_ bool, err error) {
		if v, err = c.ownVolume(ctx, m.Machine, name); v == nil && err == nil && m.Server.IDs.Volumes[name] != "" {
			err = goneError("volume", name)
		}
		return v != nil, err
	}, func() (err error) {
		fresh = true
		v, err = c.createVolume(ctx, m, name, size)
		return err
	})
	if err != nil {
		return nil, err
	}
	ready, err := c.awaitVolume(ctx, m, v.ID)
	if errors.Is(err, errVolumeFailed) && (fresh || v.Status == "creating" || v.Status == "downloading") {
		// The failed volume holds no data, and it would block the next attempt.
		return nil, errors.Join(err, c.removeVolume(ctx, *v))
	}
	return ready, err
}

var errVolumeFailed = errors.New("failed in Cinder")

func (c *cloud) createVolume(ctx context.Context, m provider.Machine, name string, size int64) (*volumes.Volume, error) {
	if c.cinder == nil {
		return nil, fault.Permanent("the cloud has no Cinder, and so no volumes").Try("remove disks and openstack.boot_volume")
	}
	sameName, err := c.volumes(ctx, volumes.ListOpts{Name: name})
	if err != nil {
		return nil, err
	}
	bases, err := c.bases(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(bases) > 0 || slices.ContainsFunc(sameName, func(v volumes.Volume) bool { return v.Metadata[slotKey] != m.Server.SlotID }) {
		return nil, provider.NotOwned("volume", name)
	}
	opts := volumes.CreateOpts{
		Name: name, Size: int(size >> 30), VolumeType: m.Profile.Server.VolumeType, Metadata: map[string]string{slotKey: m.Server.SlotID},
	}
	if opts.AvailabilityZone, err = c.volumeZone(ctx, m.Profile.Server.Zone); err != nil {
		return nil, err
	}
	if name == m.Root {
		opts.Metadata[machineKey] = m.UUID
		if opts.ImageID, err = c.imageOf(ctx, m); err != nil {
			return nil, err
		}
	}
	v, err := volumes.Create(uninterruptible(ctx), c.cinder, opts, nil).Extract()
	return v, explain(err, "create volume %s", name)
}

// volumeZone returns the server's availability zone if Cinder has a zone with the same name, and otherwise "". Some clouds
// cannot attach a volume to a server in another zone.
func (c *cloud) volumeZone(ctx context.Context, zone string) (string, error) {
	if zone == "" {
		return "", nil
	}
	page, err := availabilityzones.List(c.cinder).AllPages(ctx) // this list cannot be read page by page
	if err != nil {
		return "", explain(err, "list Cinder's zones")
	}
	zones, err := availabilityzones.ExtractAvailabilityZones(page)
	if !slices.ContainsFunc(zones, func(z availabilityzones.AvailabilityZone) bool { return z.ZoneName == zone }) {
		return "", err
	}
	return zone, nil
}

// awaitVolume waits until Cinder has finished its current operation on a volume.
func (c *cloud) awaitVolume(ctx context.Context, m provider.Machine, id string) (v *volumes.Volume, err error) {
	err = await(ctx, m.Profile.Readiness.Timeout, func() (string, error) {
		switch v, err = c.volume(ctx, id); {
		case v == nil:
			return "", cmp.Or(err, goneError("volume", id))
		case slices.Contains([]string{"creating", "downloading", "deleting", "extending", "detaching", "restoring-backup"}, v.Status):
			return fmt.Sprintf("volume %s is still %s", cmp.Or(v.Name, id), v.Status), nil
		case v.Status == "error" || v.Status == "error_extending":
			return "", fault.Permanent("volume %s has %w: its status is %s", cmp.Or(v.Name, id), errVolumeFailed, v.Status).Try("`openstack volume message list` may say why")
		}
		return "", nil
	})
	return v, err
}

// attachDisks attaches any missing extra disks to a server, running or stopped.
func (c *cloud) attachDisks(ctx context.Context, m provider.Machine, s *server) error {
	return forEach(m.Profile.Hardware.Disks, func(disk spec.Disk) error {
		v, err := c.volumeNamed(ctx, m.Machine, m.Disks[disk.Name])
		if err == nil && !slices.Contains(s.AttachedVolumes, servers.AttachedVolume{ID: v.ID}) {
			err = explain(volumeattach.Create(uninterruptible(ctx), c.nova, s.ID, volumeattach.CreateOpts{VolumeID: v.ID}).Err, "attach volume %s", v.Name)
		}
		if err != nil {
			return err
		}
		return await(ctx, m.Profile.Readiness.Timeout, func() (string, error) {
			switch v, err = c.volumeNamed(ctx, m.Machine, m.Disks[disk.Name]); {
			case err != nil || v.Status == "in-use":
				return "", err
			case v.Status == "available":
				return "", fault.Permanent("Nova gave up attaching volume %s", v.Name).Try("`openstack server event list %s` says why", s.ID)
			}
			return fmt.Sprintf("volume %s is still %s", v.Name, v.Status), nil
		})
	})
}

func (c *cloud) volumeNamed(ctx context.Context, m *record.Machine, name string) (volumes.Volume, error) {
	v, err := c.ownVolume(ctx, m, name)
	if err == nil && v == nil {
		err = goneError("volume", name)
	}
	if err != nil {
		return volumes.Volume{}, err
	}
	return *v, nil
}

// removeVolume deletes a volume, and waits until it is gone. It may first have to wait for Nova, which detaches a volume some
// time after its server is deleted.
func (c *cloud) removeVolume(ctx context.Context, v volumes.Volume) error {
	return await(ctx, removalTimeout, func() (string, error) {
		now, err := volumes.Get(ctx, c.cinder, v.ID).Extract()
		switch {
		case err != nil:
			return "", explainUnlessNotFound(err, "look up volume %s", v.Name)
		case slices.Contains([]string{"available", "error", "error_extending", "error_restoring"}, now.Status):
			err = explainUnlessNotFound(volumes.Delete(ctx, c.cinder, v.ID, nil).ExtractErr(), "remove volume %s", v.Name)
		case now.Status == "in-use" && len(now.Attachments) > 0:
			if s, lookup := servers.Get(ctx, c.nova, now.Attachments[0].ServerID).Extract(); lookup == nil {
				err = fault.Permanent("server %s has volume %s attached", s.Name, v.Name).Try("detach it, and run the command again")
			}
		case now.Status == "error_deleting":
			err = fault.Permanent("Cinder failed to delete volume %s", v.Name).Try("ask the cloud's operator to reset its state")
		}
		return fmt.Sprintf("volume %s is still %s", v.Name, now.Status), err
	})
}
