package imagecache

import (
	"context"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// WithLock calls work with the host's lock.
type WithLock func(ctx context.Context, work func(Locked) error) error

// RemoveBuilder removes a builder with all that it owns, in whatever state it is. The caller must hold the builder's lock.
//
// A finished layer stays, and an unfinished one does not. The image that was baked on stays too, so that the next try need not
// upload it. It gets a hold in the name of the stack that wanted the layer, whose `down` therefore removes it.
func RemoveBuilder(ctx context.Context, p *provider.Provider, name string, withLock WithLock) error {
	rec, _, err := p.Store.Load(ctx, name)
	if rec == nil || err != nil {
		return err
	}
	if rec.Builder == nil {
		return fault.Permanent("stack %s is not a builder, but has the name that a bake needs for one", name).Try("remove that stack, or give it another name")
	}
	if err := removeObjects(ctx, p, rec); err != nil {
		return err
	}
	return withLock(ctx, func(c Locked) error {
		cache, err := live.LoadCache(ctx, p.Store, p.Driver)
		if err != nil {
			return err
		}
		if layer := cache.Find(rec.Builder.Layer); layer != nil && layer.Unreadable == nil && layer.Version == "" {
			if err := Remove(ctx, p, layer.CachedImage); err != nil {
				return err
			}
		}
		for _, base := range rec.Bases {
			switch image := cache.Find(base.Volume); {
			case base.Borrowed || image != nil && image.Unreadable != nil:
			case image != nil && image.Version != "":
				err = c.Hold(ctx, image.CachedImage, record.Hold{Lock: rec.Builder.For})
			case image != nil || base.Content == "": // Its upload did not finish.
				err = Remove(ctx, p, &record.CachedImage{Volume: base.Volume})
			}
			if err != nil {
				return err
			}
		}
		if err := c.Confirm(); err != nil {
			return err
		}
		return p.Store.Forget(ctx, name)
	})
}

// RemoveDeadBuilder takes a builder's lock, and removes the builder. It reports false if a run that is alive has the lock.
func RemoveDeadBuilder(ctx context.Context, p *provider.Provider, lock locks.Lock, withLock WithLock) (removed bool, err error) {
	if holder, err := lock.Take(ctx); holder != nil || err != nil {
		return false, err
	}
	err = lock.WithLock(ctx, func(*record.Lease) {}, func(func() error) error { return RemoveBuilder(ctx, p, lock.Name, withLock) })
	return err == nil, err
}

func removeObjects(ctx context.Context, p *provider.Provider, rec *record.Record) error {
	for i := range rec.Machines {
		if err := p.Driver.Remove(ctx, rec, &rec.Machines[i]); err != nil {
			return err
		}
	}
	for i := range rec.Networks {
		if network := &rec.Networks[i]; !network.Borrowed() {
			if err := p.Driver.RemoveNetwork(ctx, network); err != nil {
				return err
			}
		}
	}
	if groups, ok := p.Driver.(provider.SecurityGroups); ok && rec.SecurityGroup != nil {
		return groups.RemoveSecurityGroup(ctx, rec.SecurityGroup)
	}
	return nil
}
