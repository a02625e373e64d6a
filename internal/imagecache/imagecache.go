// Package imagecache changes a hypervisor's cache of base images and layers. Package plan decides what may be used and removed.
//
// A stack begins to use a cached image only with record.HostLock, and an image is removed only with that lock.
// So no image is removed between the moment at which a run finds it and the moment at which its record lists it.
package imagecache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Locked is the cache, for a caller that has the host's lock.
type Locked struct {
	*provider.Provider
	// Confirm fails if the lock was lost. See locks.Lock.WithLock.
	Confirm func() error
}

// Load reads the cache.
func (c Locked) Load(ctx context.Context) (plan.Cache, error) {
	return live.LoadCache(ctx, c.Store, c.Driver)
}

// Hold keeps an image for a run, and saves its entry. It drops the holds that have ended.
func (c Locked) Hold(ctx context.Context, image *record.CachedImage, hold record.Hold) error {
	holds, err := ActiveHolds(ctx, c.Store, image)
	if err != nil {
		return err
	}
	if image.Holds = holds; !slices.Contains(holds, hold) {
		image.Holds = append(image.Holds, hold)
	}
	return c.Save(ctx, image)
}

// Save stores an entry.
func (c Locked) Save(ctx context.Context, image *record.CachedImage) error {
	if err := c.Confirm(); err != nil {
		return err
	}
	return c.Store.SaveCachedImage(ctx, image)
}

// ActiveHolds returns those of an image's holds whose runs still have their locks.
func ActiveHolds(ctx context.Context, store provider.Locks, image *record.CachedImage) (active []record.Hold, err error) {
	for _, hold := range image.Holds {
		lease, err := store.Lease(ctx, hold.Lock)
		if err != nil {
			return nil, err
		}
		if lease != nil && lease.ID == hold.Lease && time.Now().Before(lease.Expires) {
			active = append(active, hold)
		}
	}
	return active, nil
}

// Finish notes in an entry that its volume is complete. Other stacks may use the image as soon as the entry is saved.
func Finish(ctx context.Context, images provider.Images, image *record.CachedImage) error {
	described, err := images.DescribeImages(ctx, image.Base())
	if err != nil {
		return err
	}
	seen, exists := described[image.Volume]
	if !exists {
		return provider.VolumeGone(image.Volume)
	}
	image.Version, image.GlanceID, image.Created = seen.Version, seen.GlanceID, time.Now().UTC()
	image.Format, image.Size = cmp.Or(image.Format, seen.Format), cmp.Or(image.Size, seen.Size)
	return nil
}

// FinishUploads finishes the entries of the images that a record has as complete. A run that was cut short may not have done that.
func (c Locked) FinishUploads(ctx context.Context, cache plan.Cache, rec *record.Record) error {
	for _, base := range rec.Bases {
		image := cache.Find(base.Volume)
		if image == nil || image.Version != "" || image.IsLayer() || !plan.Cacheable(base) || base.Content == "" || image.Content != base.Content {
			continue
		}
		image.Format, image.Size, image.Holds = base.Format, base.Size, nil
		if err := Finish(ctx, c.Driver, image.CachedImage); fault.IsPermanent(err) {
			continue // The volume is gone, which the plan deals with.
		} else if err != nil {
			return err
		}
		if err := c.Save(ctx, image.CachedImage); err != nil {
			return err
		}
	}
	return nil
}

// Release removes those of the volumes that are cached, and that nothing needs once a stack has the record next.
// next is nil for a stack that is removed. Release also reports the images that stay.
func (c Locked) Release(ctx context.Context, stack string, next *record.Record, volumes []record.Volume, keep plan.Keep) (removed []*plan.Cached, stay []plan.Kept, err error) {
	if len(volumes) == 0 {
		return nil, nil, nil
	}
	cache, err := c.Load(ctx)
	if err != nil {
		return nil, nil, err
	}
	return c.ReleaseFrom(ctx, cache, stack, next, volumes, keep)
}

// ReleaseFrom is Release, for a caller that has read the cache since it took the lock. The removed images stay listed in cache.
func (c Locked) ReleaseFrom(ctx context.Context, cache plan.Cache, stack string, next *record.Record, volumes []record.Volume, keep plan.Keep) (removed []*plan.Cached, stay []plan.Kept, err error) {
	if len(volumes) == 0 {
		return nil, nil, nil
	}
	records, err := c.Store.List(ctx, stack)
	if err != nil {
		return nil, nil, err
	}
	if next != nil {
		records = append(records, next)
	}
	unused, stay, err := Sweep(ctx, c.Provider, cache, records, volumes, keep, stack)
	if err != nil {
		return nil, nil, err
	}
	for _, image := range unused {
		if err := c.Confirm(); err != nil {
			return nil, nil, err
		}
		switch err := Remove(ctx, c.Provider, image.CachedImage); {
		case errors.Is(err, provider.ErrImageInUse):
			stay = append(stay, plan.Kept{Name: image.Volume.Name, Host: image.Volume.Host(), Bytes: image.Bytes, UsedBy: []string{unknownUser}})
		case err != nil:
			return nil, nil, err
		default:
			removed = append(removed, image)
		}
	}
	return removed, stay, nil
}

// unknownUser is the user of an image that the provider has refused to remove.
const unknownUser = "a disk that is built on it"

// Remove deletes an image and then its entry, whoever uses it.
func Remove(ctx context.Context, p *provider.Provider, image *record.CachedImage) error {
	if err := p.Driver.RemoveImage(ctx, image.Base()); err != nil {
		return err
	}
	if err := releaseExportLock(ctx, p.Store, image); err != nil {
		return err
	}
	return p.Store.ForgetCachedImage(ctx, image.Volume)
}

// Sweep is plan.Cache.Sweep, after it has asked the hypervisor who else needs the images. It ignores the holds of one stack, if own is set.
func Sweep(ctx context.Context, p *provider.Provider, cache plan.Cache, records []*record.Record, volumes []record.Volume, keep plan.Keep, own string) ([]*plan.Cached, []plan.Kept, error) {
	remove, stay := cache.Sweep(volumes, records, keep)
	if len(remove) == 0 {
		return nil, stay, nil
	}
	if err := findUsers(ctx, p, cache, remove, own); err != nil {
		return nil, nil, err
	}
	remove, stay = cache.Sweep(volumes, records, keep)
	return remove, stay, nil
}

// findUsers sets the Holders and Outsiders of some images of the cache.
func findUsers(ctx context.Context, p *provider.Provider, cache plan.Cache, images plan.Cache, own string) (err error) {
	var users map[record.Volume][]provider.ImageUser
	if finder, ok := p.Driver.(provider.ImageUsers); ok && len(images) > 0 {
		if users, err = finder.UsersOf(ctx, images.Volumes()); err != nil {
			return fmt.Errorf("find out what uses the images: %w", err)
		}
	}
	for _, image := range images {
		holds, err := ActiveHolds(ctx, p.Store, image.CachedImage)
		if err != nil {
			return err
		}
		for _, hold := range holds {
			if hold.Lock != own {
				image.Holders = append(image.Holders, hold.Lock)
			}
		}
		for _, user := range users[image.Volume] {
			if layer := cache.Find(user.Volume); user.Domain != "" {
				image.Outsiders = append(image.Outsiders, "domain "+user.Domain)
			} else if layer == nil || layer.Parent == nil { // Otherwise it is a layer that the cache knows about.
				image.Outsiders = append(image.Outsiders, "volume "+user.Volume.Name)
			}
		}
		slices.Sort(image.Outsiders)
	}
	return nil
}

// Adopt gives the cache those of a stack's own bases that it does not have yet, such as the bases that were recorded in format 1.
func (c Locked) Adopt(ctx context.Context, rec *record.Record, owner string) error {
	cache, err := c.Load(ctx)
	if err != nil {
		return err
	}
	for _, base := range rec.Bases {
		if known := cache.Find(base.Volume); !plan.Cacheable(base) || known != nil && (known.Version != "" || known.Unreadable != nil) {
			continue
		}
		image := &record.CachedImage{
			Volume: base.Volume, GlanceID: base.GlanceID, Label: base.Label, Owner: cmp.Or(rec.Owner, owner),
			Format: base.Format, Size: base.Size, Content: base.Content, Steps: base.Steps, Parent: base.Parent,
		}
		if described, err := c.Driver.DescribeImages(ctx, base); err != nil {
			return err
		} else if described[base.Volume].Format != base.Format { // It is gone, or was overwritten.
			continue
		}
		if hasher, ok := c.Driver.(provider.Hasher); ok && image.Content == "" {
			sum, err := hasher.SHA256(ctx, base.Volume)
			if err != nil {
				return err
			}
			image.Content = "sha256:" + sum
		}
		image.AddEdition(base.Edition)
		if err := Finish(ctx, c.Driver, image); err != nil {
			return err
		}
		if err := c.Save(ctx, image); err != nil {
			return err
		}
	}
	return nil
}
