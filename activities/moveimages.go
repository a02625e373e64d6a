package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
)

// digestsAtOnce is how many pairs of images are compared at the same time.
const digestsAtOnce = 4

// imagePair is an image that a moving machine is built on, and its copy on the machine's new host.
type imagePair struct{ from, to record.Base }

// CopyImages gives the new hosts of the moving machines the images that those are built on, and then reads both copies of each.
// libvirt accepts any base for a disk that it receives, and the guest would then read the wrong data.
func (a *Activities) CopyImages(ctx context.Context, in Step) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		// A layer needs its parent, and each stage changes the record.
		for _, stage := range []func(context.Context, *attempt, []imagePair) error{a.copyBases, a.copyLayers, compareImages} {
			s, err := t.stack(ctx)
			if err != nil {
				return err
			}
			if err := stage(ctx, t, imagePairs(s.Record)); err != nil {
				return err
			}
		}
		return nil
	})
}

func imagePairs(rec *record.Record) (pairs []imagePair) {
	add := func(from, to record.Base) {
		if !slices.ContainsFunc(pairs, func(p imagePair) bool {
			return p.from.Volume == from.Volume && p.to.Volume == to.Volume && p.to.Key == to.Key
		}) {
			pairs = append(pairs, imagePair{from, to})
		}
	}
	for _, m := range rec.Machines {
		if m.Destination == nil {
			continue
		}
		for _, keys := range [][2]string{{m.Image, m.Destination.Image}, {m.CDROM, m.Destination.CDROM}} {
			from, to := rec.Base(keys[0]), rec.Base(keys[1])
			if from == nil || to == nil {
				continue
			}
			if add(*from, *to); from.Parent == nil || to.Parent == nil {
				continue
			}
			parent := plan.ParentOf(*to)
			if i := slices.IndexFunc(rec.Bases, func(b record.Base) bool { return b.Volume == parent.Volume }); i >= 0 {
				parent = rec.Bases[i]
			}
			add(plan.ParentOf(*from), parent)
		}
	}
	return pairs
}

func (a *Activities) copyBases(ctx context.Context, t *attempt, pairs []imagePair) error {
	var transfers []*transfer
	for _, pair := range pairs {
		if pair.to.Complete || pair.to.IsLayer() {
			continue
		}
		transfers = append(transfers, &transfer{key: pair.to.Key, from: pair.from, write: func(to record.Base, report func(done, total int64)) error {
			return t.copyImage(ctx, pair.from, to, report)
		}})
	}
	return a.transferAll(ctx, t, "copying", transfers)
}

func (t *attempt) copyImage(ctx context.Context, from, to record.Base, report func(done, total int64)) error {
	source, err := t.moverOn(from.Volume.Host())
	if err != nil {
		return err
	}
	target, err := t.moverOn(to.Volume.Host())
	if err != nil {
		return err
	}
	described, err := t.provider.Driver.DescribeImages(ctx, from)
	if err != nil {
		return err
	}
	if err := t.provider.Driver.RemoveImage(ctx, to); err != nil { // What an earlier attempt left takes space.
		return err
	}
	if err := t.provider.Driver.CheckSpace(ctx, to.Volume.Pool, described[from.Volume].Bytes); err != nil {
		return err
	}
	to.Format, to.Size = from.Format, from.Size
	return source.CopyImage(ctx, from.At(""), target.Driver, to.At(""), report)
}

// copyLayers copies each layer under its own name, and adds it to the new host's cache.
func (a *Activities) copyLayers(ctx context.Context, t *attempt, pairs []imagePair) error {
	for _, pair := range pairs {
		if pair.to.Complete || !pair.to.IsLayer() {
			continue
		}
		var entry *record.CachedImage
		err := a.withCache(ctx, t, func(c imagecache.Locked) (err error) {
			entry, err = t.reserveLayer(ctx, c, pair)
			return err
		})
		if err == nil && entry.Version == "" {
			err = a.writeLayer(ctx, t, pair, entry)
		}
		if err != nil {
			return err
		}
		err = t.saveEdit(ctx, func(rec *record.Record) error {
			base := rec.Base(pair.to.Key)
			if base == nil {
				return notInRecord("image", pair.to.Key)
			}
			*base = entry.Base()
			base.Key = pair.to.Key
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// reserveLayer returns the entry of a layer on its new host. It is unfinished if this attempt must write the layer.
func (t *attempt) reserveLayer(ctx context.Context, c imagecache.Locked, pair imagePair) (*record.CachedImage, error) {
	cache, err := c.Load(ctx)
	if err != nil {
		return nil, err
	}
	if cached := cache.Find(pair.to.Volume); cached != nil && cached.Usable {
		return cached.CachedImage, nil
	} else if cached != nil {
		writer, err := t.otherWriter(ctx, c, cached.CachedImage)
		if err != nil {
			return nil, err
		}
		if writer != "" {
			return nil, fmt.Errorf("stack %s is copying layer %s to the same host", writer, pair.to.Volume.Name)
		}
	}
	described, err := c.Driver.DescribeImages(ctx, record.Base{Volume: pair.to.Parent.Volume})
	if err != nil {
		return nil, err
	}
	entry := &record.CachedImage{Label: pair.from.Label, Owner: t.Stack.Owner, Created: time.Now().UTC(), Content: pair.from.Content, Steps: pair.from.Steps}
	if original := cache.Find(pair.from.Volume); original != nil && original.Unreadable == nil { // Its owner and its age decide who may use it.
		entry.Owner, entry.Created, entry.Editions = original.Owner, original.Created, original.Editions
	}
	entry.Volume, entry.Parent, entry.Holds = pair.to.Volume, new(*pair.to.Parent), []record.Hold{t.hold()}
	entry.Parent.Version = described[entry.Parent.Volume].Version
	return entry, c.Save(ctx, entry)
}

func (a *Activities) writeLayer(ctx context.Context, t *attempt, pair imagePair, entry *record.CachedImage) error {
	if err := t.copyImage(ctx, pair.from, pair.to, func(done, total int64) { t.report(Status{Doing: "copying", Done: done, Total: total}) }); err != nil {
		return err
	}
	baked := entry.Created
	entry.Format, entry.Size = pair.from.Format, pair.from.Size
	if err := imagecache.Finish(ctx, t.provider.Driver, entry); err != nil {
		return err
	}
	entry.Created = baked
	return a.withCache(ctx, t, func(c imagecache.Locked) error { return c.Save(ctx, entry) })
}

// compareImages reads each image once, however many pairs it is in.
func compareImages(ctx context.Context, t *attempt, pairs []imagePair) error {
	t.report(Status{Doing: "comparing"})
	digests := map[record.Volume]func() (string, error){}
	for _, pair := range pairs {
		for _, base := range []record.Base{pair.from, pair.to} {
			digests[base.Volume] = sync.OnceValues(func() (string, error) {
				host, err := t.moverOn(base.Volume.Host())
				if err != nil {
					return "", err
				}
				return host.ImageDigest(ctx, base.At(""))
			})
		}
	}
	var group errgroup.Group
	group.SetLimit(digestsAtOnce)
	for _, pair := range pairs {
		group.Go(func() error {
			original, fromErr := digests[pair.from.Volume]()
			copied, toErr := digests[pair.to.Volume]()
			if err := cmp.Or(fromErr, toErr); err != nil || original == copied {
				return err
			}
			return fault.Permanent("volume %s has other content than %s, which a moving machine is built on", pair.to.Volume, pair.from.Volume).
				Try("no machine has moved. Find out which of the two was changed. If it is the one on host %s and nothing uses it, delete it, and run the same command again", pair.to.Volume.Host())
		})
	}
	return group.Wait()
}
