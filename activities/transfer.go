package activities

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
)

// uploadPause is how often a run looks whether another stack has finished its upload of the same image.
const uploadPause = time.Second

// transfer fills one base of the record, from a file or from another host.
// A partial copy looks like a complete one, so the record stores whether it finished.
type transfer struct {
	key string
	// from has the Content, Edition, Format and Size that the base gets. With no Content, the copy is not shared with other stacks.
	from  record.Base
	write func(to record.Base, report func(done, total int64)) error

	// base is the record's entry. uploader names another stack that is writing the same content to that pool.
	base        record.Base
	uploader    string
	done, total int64
	err         error
}

// transferAll fills the bases side by side. Each gets the copy in its host's cache, or else a new one, which is added to the cache.
func (a *Activities) transferAll(ctx context.Context, t *attempt, doing string, pending []*transfer) error {
	for len(pending) > 0 {
		token := rand.Text()
		if err := a.withCache(ctx, t, func(c imagecache.Locked) error { return t.beginTransfers(ctx, c, pending, token) }); err != nil {
			return err
		}
		// Do not wait while holding a reservation. Two stacks could then wait for each other, on two hosts.
		begun := slices.DeleteFunc(slices.Clone(pending), func(u *transfer) bool { return u.uploader != "" })
		if pending = slices.DeleteFunc(pending, func(u *transfer) bool { return u.uploader == "" }); len(begun) == 0 {
			t.report(Status{Doing: "waiting for stack " + pending[0].uploader + ", which uploads the same image"})
			if err := clock.Sleep(ctx, uploadPause); err != nil {
				return err
			}
			continue
		}
		t.writeAll(doing, begun)
		if err := a.endTransfers(ctx, t, begun, token); err != nil {
			return err
		}
	}
	return nil
}

// beginTransfers decides what each transfer does. It gives token to the bases that this attempt must write.
func (t *attempt) beginTransfers(ctx context.Context, c imagecache.Locked, transfers []*transfer, token string) error {
	s, err := t.stack(ctx)
	if err != nil {
		return err
	}
	cache, err := c.Load(ctx)
	if err != nil {
		return err
	}
	edited := false
	for _, u := range transfers {
		own := s.Record.Base(u.key)
		if own == nil {
			return notInRecord("image", u.key)
		}
		if u.uploader = ""; !own.Complete {
			if u.uploader, err = t.shareOrReserve(ctx, c, cache, s.Record, u, token); err != nil {
				return err
			}
			edited = edited || u.uploader == ""
		}
		u.base = *own
	}
	if !edited {
		return nil
	}
	if err := t.provider.Store.Save(ctx, s.Record, s.Secret); err != nil {
		return fmt.Errorf("record the upload: %w", err)
	}
	return nil
}

// shareOrReserve makes the record use the cache's copy of the image. If there is none, it tells other stacks that this one writes it.
// If another run or transfer already does, it only returns the name of that stack.
func (t *attempt) shareOrReserve(ctx context.Context, c imagecache.Locked, cache plan.Cache, rec *record.Record, u *transfer, token string) (uploader string, err error) {
	own, content := rec.Base(u.key), u.from.Content
	if content == "" {
		own.Upload = token
		return "", nil
	}
	if cached := cache.Base(own.Volume.Pool, content); cached != nil && cached.Volume != own.Volume {
		return "", share(ctx, c, rec, u, cached.CachedImage)
	}
	for _, other := range cache {
		if other.Version != "" || other.IsLayer() || other.Content != content || other.Volume.Pool != own.Volume.Pool || other.Volume == own.Volume {
			continue
		}
		if writer, err := t.otherWriter(ctx, c, other.CachedImage); writer != "" || err != nil {
			return writer, err
		}
	}
	entry := &record.CachedImage{
		Volume: own.Volume, Label: own.Label, Owner: t.Stack.Owner, Created: time.Now().UTC(), Content: content, Holds: []record.Hold{t.hold()},
	}
	entry.AddEdition(u.from.Edition)
	own.Upload = token
	return "", c.Save(ctx, entry)
}

// otherWriter returns the name of the stack whose run is writing an unfinished image, or "" if no other run is.
func (t *attempt) otherWriter(ctx context.Context, c imagecache.Locked, image *record.CachedImage) (string, error) {
	holds, err := imagecache.ActiveHolds(ctx, c.Store, image)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(holds, func(h record.Hold) bool { return h != t.hold() }); i >= 0 {
		return holds[i].Lock, nil
	}
	return "", nil
}

func share(ctx context.Context, c imagecache.Locked, rec *record.Record, u *transfer, cached *record.CachedImage) error {
	own := rec.Base(u.key)
	// An earlier attempt may have begun its own copy.
	if err := imagecache.Remove(ctx, c.Provider, &record.CachedImage{Volume: own.Volume}); err != nil {
		return err
	}
	for _, layer := range rec.Bases {
		if layer.Parent != nil && layer.Parent.Volume == own.Volume {
			layer.Parent.Volume = cached.Volume
		}
	}
	label := own.Label
	*own = cached.Base()
	own.Key, own.Label, own.Edition = u.key, label, u.from.Edition
	cached.AddEdition(u.from.Edition)
	return c.Save(ctx, cached)
}

// writeAll writes the bases that are not complete, and sets each transfer's err.
func (t *attempt) writeAll(doing string, transfers []*transfer) {
	var running sync.WaitGroup
	var counting sync.Mutex
	status := Status{Doing: doing}
	for _, u := range transfers {
		if u.base.Complete {
			continue
		}
		running.Go(func() {
			u.err = u.write(u.base, func(done, total int64) {
				counting.Lock()
				defer counting.Unlock()
				status.Done, status.Total, u.done, u.total = status.Done+done-u.done, status.Total+total-u.total, done, total
				t.report(status)
			})
		})
	}
	running.Wait()
}

// endTransfers marks the bases that were written as complete. It does so even if others have failed, and then returns their errors.
func (a *Activities) endTransfers(ctx context.Context, t *attempt, transfers []*transfer, token string) error {
	var failure error
	transfers = slices.DeleteFunc(transfers, func(u *transfer) bool {
		failure = errors.Join(failure, u.err)
		return u.err != nil
	})
	if len(transfers) == 0 {
		return failure
	}
	if slices.ContainsFunc(transfers, func(u *transfer) bool { return !u.base.Complete }) {
		if err := t.saveEdit(ctx, func(rec *record.Record) error { return markComplete(rec, transfers, token) }); err != nil {
			return err
		}
	}
	finished := &record.Record{}
	for _, u := range transfers {
		finished.Bases = append(finished.Bases, u.base)
	}
	// Other stacks may use a copy only after the record says that it is complete: the next run would write to an incomplete one again.
	return cmp.Or(a.withCache(ctx, t, func(c imagecache.Locked) error {
		cache, err := c.Load(ctx)
		if err != nil {
			return err
		}
		return c.FinishUploads(ctx, cache, finished)
	}), failure)
}

func markComplete(rec *record.Record, transfers []*transfer, token string) error {
	for _, u := range transfers {
		switch b := rec.Base(u.key); {
		case b == nil:
			return notInRecord("image", u.key)
		case b.Complete:
			u.base = *b
		case b.Upload != token:
			return errors.New("another attempt took over the upload")
		default:
			b.Upload, b.Complete, b.Format, b.Size, b.Edition, b.Content = "", true, u.from.Format, u.from.Size, u.from.Edition, u.from.Content
			u.base = *b
		}
	}
	return nil
}
