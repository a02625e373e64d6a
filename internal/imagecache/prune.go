package imagecache

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Command works on the cache from a command's own process, with no engine.
type Command struct {
	*provider.Provider
	// Holder is the user and host, and Operation is the command's name. Others see them while they wait for a lock.
	Holder, Operation string
}

// Lock returns a lock with a new lease, which no other holder can take over before it expires.
func (c Command) Lock(name string) locks.Lock {
	id := uuid.NewString()
	return locks.Lock{Store: c.Store, Name: name, Term: locks.ShortTerm, Lease: record.Lease{ID: id, Holder: c.Holder, Operation: c.Operation, Workflow: id}}
}

// WithLock calls work with the host's lock. Once it has the lock, it finishes work and releases the lock even if ctx ends.
func (c Command) WithLock(ctx context.Context, work func(Locked) error) error {
	lock := c.Lock(record.HostLock)
	if err := lock.Await(ctx, func(*record.Lease) {}); err != nil {
		return errors.Join(err, lock.Release(context.WithoutCancel(ctx)))
	}
	return lock.WithLock(context.WithoutCancel(ctx), func(*record.Lease) {}, func(confirm func() error) error { return work(Locked{c.Provider, confirm}) })
}

// Image is an image, with everything that needs it.
type Image struct {
	*plan.Cached
	Users []string
}

// List returns the images of the cache, and then the stacks' own bases that are not in it.
func (c Command) List(ctx context.Context) (images []Image, err error) {
	cache, records, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	if err := findUsers(ctx, c.Provider, cache, cache, ""); err != nil {
		return nil, err
	}
	all := slices.Clone(cache)
	for _, rec := range records {
		for _, base := range rec.Bases {
			if !plan.Cacheable(base) || all.Find(base.Volume) != nil {
				continue
			}
			described, err := c.Driver.DescribeImages(ctx, base)
			if err != nil {
				return nil, err
			}
			seen, exists := described[base.Volume]
			entry := &record.CachedImage{Volume: base.Volume, Label: base.Label, Owner: rec.Owner, Created: rec.Created, Version: seen.Version, Steps: base.Steps}
			all = append(all, &plan.Cached{CachedImage: entry, Usable: exists, Bytes: seen.Bytes})
		}
	}
	for _, image := range all {
		images = append(images, Image{image, cache.Users(image, records)})
	}
	return images, nil
}

func (c Command) read(ctx context.Context) (plan.Cache, []*record.Record, error) {
	cache, err := live.LoadCache(ctx, c.Store, c.Driver)
	if err != nil {
		return nil, nil, err
	}
	records, err := c.Store.List(ctx)
	return cache, records, err
}

// Unused is what a prune removes.
type Unused struct {
	// Builders names the builders whose runs have died.
	Builders []string
	Images   []*plan.Cached
	// Refused names the images that Prune could not remove, because the provider knows of a disk that is built on them.
	Refused []string
}

// FindUnused returns what Prune would remove now. mayRemove says whose images and builders that includes.
func (c Command) FindUnused(ctx context.Context, mayRemove func(owner string) bool) (unused Unused, err error) {
	cache, records, err := c.read(ctx)
	if err != nil {
		return unused, err
	}
	var living []*record.Record
	for _, rec := range records {
		if rec.Builder != nil && mayRemove(rec.Owner) {
			lease, err := c.Store.Lease(ctx, rec.Stack)
			if err != nil {
				return unused, err
			}
			if lease == nil || time.Now().After(lease.Expires) {
				unused.Builders = append(unused.Builders, rec.Stack)
				continue
			}
		}
		living = append(living, rec)
	}
	unused.Images, _, err = Sweep(ctx, c.Provider, cache, living, cache.Volumes(), keepOthers(mayRemove), "")
	return unused, err
}

func keepOthers(mayRemove func(owner string) bool) plan.Keep {
	return func(_ plan.Cache, image *plan.Cached) bool { return !mayRemove(image.Owner) }
}

// Prune removes the builders whose runs have died, and then the images that nothing uses. It returns what it has removed.
func (c Command) Prune(ctx context.Context, mayRemove func(owner string) bool) (removed Unused, err error) {
	found, err := c.FindUnused(ctx, mayRemove)
	if err != nil {
		return removed, err
	}
	for _, name := range found.Builders {
		gone, err := RemoveDeadBuilder(ctx, c.Provider, c.Lock(name), c.WithLock)
		if err != nil {
			return removed, err
		}
		if gone {
			removed.Builders = append(removed.Builders, name)
		}
	}
	if len(found.Builders)+len(found.Images) == 0 {
		return removed, nil
	}
	err = c.WithLock(ctx, func(locked Locked) error {
		cache, err := locked.Load(ctx)
		if err != nil {
			return err
		}
		var stay []plan.Kept
		removed.Images, stay, err = locked.ReleaseFrom(ctx, cache, "", nil, cache.Volumes(), keepOthers(mayRemove))
		for _, image := range stay {
			if slices.Contains(image.UsedBy, unknownUser) {
				removed.Refused = append(removed.Refused, image.Name)
			}
		}
		return err
	})
	return removed, err
}
