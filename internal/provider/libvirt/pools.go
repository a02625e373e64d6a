package libvirt

import (
	"cmp"
	"context"
	"path"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

// surveyStorage fills in a survey's Pools, Images and Overlays.
func (p *Provider) surveyStorage(c *conn, query provider.Query, survey hostSurvey) error {
	rec := cmp.Or(query.Record, &record.Record{})
	recorded, owned := rec.Pools(), rec.OwnVolumes()
	var stopped provider.StoppedPools
	for _, name := range distinct(append(slices.Clone(recorded), query.Pool)) {
		if name == "" {
			continue
		}
		pool, err := p.surveyPool(c, name)
		if ignoreMissing(err) != nil {
			return err
		}
		exists := err == nil
		if exists && !pool.Active && slices.Contains(recorded, name) {
			stopped = append(stopped, name)
			continue
		}
		if exists {
			survey.host.AddPool(survey.Survey, name, pool)
		} else if survey.host.PoolFolders, err = c.poolsByFolder(); err != nil {
			return err
		}
		if err := checkPoolFolder(name, rec.Folders[name], owned, survey); err != nil {
			return err
		}
	}
	if len(stopped) > 0 {
		var starts [][]string
		for _, name := range stopped {
			starts = append(starts, []string{"pool-start", name})
		}
		return fault.Permanent("%w", stopped).Try("run %s, or `drover up`", c.virsh.Script(starts...))
	}
	images := slices.DeleteFunc(slices.Clone(query.Borrowed), func(v record.Volume) bool { return !survey.host.Pools[v.Pool].Active })
	for _, base := range rec.Bases {
		if base.Complete {
			images = append(images, base.Volume)
		}
		if base.Parent != nil {
			images = append(images, base.Parent.Volume)
		}
	}
	for _, v := range images {
		doc, err := c.describeVolume(v)
		if err == nil {
			survey.Images[v] = imageOf(doc)
		} else if !missing(err) {
			return err
		}
	}
	if query.Overlays {
		return c.findOverlays(rec, survey)
	}
	return nil
}

// checkPoolFolder returns an error if a pool is undefined, or no longer points to the folder that has the stack's volumes.
// The volumes would look deleted, although their files are still on the disk.
func checkPoolFolder(name, folder string, owned []record.Volume, survey hostSurvey) error {
	inPool := slices.DeleteFunc(slices.Clone(owned), func(v record.Volume) bool { return v.Pool != name })
	pool, exists := survey.host.Pools[name]
	const undefined = "storage pool %q, which holds the stack's volumes, is not defined, so Drover cannot see or remove them"
	switch {
	case len(inPool) == 0:
	case !exists && folder == "": // format 1 does not record it
		return fault.Permanent(undefined, name).
			Try("define it again, even if its files are gone. Replace FOLDER with the folder that it had: %s", survey.host.Virsh.DefinePool(name, "FOLDER"))
	case !exists:
		return fault.Permanent(undefined, name).
			Try("define it again, even if its files are gone: %s", survey.host.Virsh.DefinePool(name, folder))
	case folder != "" && pool.Folder != folder && !slices.ContainsFunc(inPool, survey.Has):
		return fault.Permanent("storage pool %q now points to %s, and the stack's volumes are in %s", name, pool.Folder, folder).
			Try("move the stack's files to the new folder, or point the pool back at the old one with %s", survey.host.Virsh.Command("pool-edit", name))
	}
	return nil
}

// findDetachedLayers fills in Layers for the disks that are not attached to their domain. For such a disk, the only way
// to find an overlay is to search the pool.
func (p *Provider) findDetachedLayers(ctx context.Context, rec *record.Record, survey hostSurvey) error {
	for _, m := range rec.Machines {
		seen, domain := survey.Machines[m.UUID], survey.host.Domains[m.UUID]
		var detached []string
		if seen.Disk > 0 && (seen.Power == provider.Absent || seen.RootDetached) {
			detached = append(detached, m.Root)
		}
		for name := range seen.Disks {
			if seen.Power == provider.Absent || slices.Contains(seen.LostDisks, name) {
				detached = append(detached, m.Disks[name])
			}
		}
		if len(detached) > 0 && survey.Overlays == nil {
			if err := p.do(ctx, p.slowTimeout, func(c *conn) error { return c.findOverlays(rec, survey) }); err != nil {
				return err
			}
		}
		for _, volume := range detached {
			if overlay := survey.Overlays[record.Volume{Pool: m.Pool, Name: volume}]; overlay != "" {
				if domain.Layers == nil {
					domain.Layers = map[string]hostplan.Layer{}
				}
				domain.Layers[volume] = hostplan.Layer{File: overlay}
			}
		}
		survey.host.Domains[m.UUID] = domain
	}
	return nil
}

// findOverlays looks for volumes that the stack does not own, but whose backing image is one of the stack's volumes.
func (c *conn) findOverlays(rec *record.Record, survey hostSurvey) error {
	byPath, own := map[string]record.Volume{}, map[record.Volume]bool{}
	for _, v := range rec.OwnVolumes() {
		byPath[path.Join(survey.host.Pools[v.Pool].Folder, v.Name)], own[v] = v, true
	}
	survey.Overlays = map[record.Volume]string{}
	for poolName, pool := range survey.host.Pools {
		for name := range pool.Volumes {
			v := record.Volume{Pool: poolName, Name: name}
			if own[v] || len(own) == 0 {
				continue
			}
			info, err := c.volumeInfo(v)
			if ignoreMissing(err) != nil {
				return err
			}
			if backing, found := byPath[info.Backing]; found {
				survey.Overlays[backing] = max(survey.Overlays[backing], name)
			}
		}
	}
	return nil
}

func (p *Provider) surveyPool(c *conn, name string) (provider.Pool, error) {
	handle, err := c.StoragePoolLookupByName(name)
	if err != nil {
		return provider.Pool{}, err
	}
	if err := p.refresh(c, handle); err != nil {
		return provider.Pool{}, err
	}
	state, _, _, free, err := c.StoragePoolGetInfo(handle)
	if err != nil {
		return provider.Pool{}, err
	}
	doc, err := c.describePool(handle)
	if err != nil {
		return provider.Pool{}, err
	}
	pool := provider.Pool{
		Type: doc.Type, Files: slices.Contains([]string{"dir", "fs", "netfs"}, doc.Type), Free: int64(free),
		Active: golibvirt.StoragePoolState(state) == golibvirt.StoragePoolRunning, Volumes: map[string]bool{},
	}
	if doc.Target != nil {
		pool.Folder = doc.Target.Path
	}
	if !pool.Active {
		return pool, nil
	}
	volumes, _, err := c.StoragePoolListAllVolumes(handle, 1, 0)
	for _, v := range volumes {
		pool.Volumes[v.Name] = true
	}
	return pool, err
}

func (c *conn) describePool(pool golibvirt.StoragePool) (*libvirtxml.StoragePool, error) {
	return parseXML[libvirtxml.StoragePool](c.StoragePoolGetXMLDesc(pool, 0))
}
