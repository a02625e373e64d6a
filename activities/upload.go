package activities

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/image"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
)

// uploadPause is how often a run looks whether another stack has finished its upload of the same image.
const uploadPause = time.Second

// upload is an attempt at giving a stack its copy of an image.
type upload struct {
	*attempt
	want Image
	file image.File
	// content identifies the file's bytes, and key is the image's key in the record.
	content, key string
}

// UploadImage gives the stack a copy of an image: the one in the hypervisor's cache, or else a new one, which it adds to the cache.
// A partial upload looks like a complete one, so the record stores whether it finished.
func (a *Activities) UploadImage(ctx context.Context, in ImageStep) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) (err error) {
		u := upload{attempt: t, want: in.Image}
		if u.file, u.content, err = t.fetchWithContent(ctx, in.Image); err != nil {
			return err
		}
		if u.key, err = t.baseToUpload(ctx, in.Image); err != nil {
			return err
		}
		var uploader string
		for {
			err := a.withCache(ctx, t, func(c imagecache.Locked) (err error) {
				uploader, err = u.shareOrReserve(ctx, c)
				return err
			})
			if err != nil {
				return err
			}
			if uploader == "" {
				break
			}
			t.report(Status{Doing: "waiting for stack " + uploader + ", which uploads the same image"})
			if err := clock.Sleep(ctx, uploadPause); err != nil {
				return err
			}
		}
		base, err := u.write(ctx)
		if err != nil {
			return err
		}
		// Other stacks may use the copy only after the record says that it is complete: the next run would write to an incomplete one again.
		return a.withCache(ctx, t, func(c imagecache.Locked) error {
			cache, err := c.Load(ctx)
			if err != nil {
				return err
			}
			return c.FinishUploads(ctx, cache, &record.Record{Bases: []record.Base{*base}})
		})
	})
}

// shareOrReserve makes the record use the cache's copy of the image. If there is none, it tells other stacks that this one uploads it.
// If another stack already does, it only returns that stack's name.
func (u *upload) shareOrReserve(ctx context.Context, c imagecache.Locked) (uploader string, err error) {
	own, err := u.editBase(ctx, u.key, nil)
	if err != nil || own.Complete {
		return "", err
	}
	cache, err := c.Load(ctx)
	if err != nil {
		return "", err
	}
	if cached := cache.Base(own.Volume.Pool, u.content); cached != nil && cached.Volume != own.Volume {
		return "", u.share(ctx, c, own, cached.CachedImage)
	}
	for _, other := range cache {
		if other.Version != "" || other.IsLayer() || other.Content != u.content || other.Volume.Pool != own.Volume.Pool || other.Volume == own.Volume {
			continue
		}
		if holds, err := imagecache.ActiveHolds(ctx, c.Store, other.CachedImage); err != nil {
			return "", err
		} else if len(holds) > 0 {
			return holds[0].Lock, nil
		}
	}
	entry := &record.CachedImage{
		Volume: own.Volume, Label: own.Label, Owner: u.Stack.Owner, Created: time.Now().UTC(), Content: u.content, Holds: []record.Hold{u.hold()},
	}
	entry.AddEdition(u.file.Edition)
	return "", c.Save(ctx, entry)
}

func (u *upload) share(ctx context.Context, c imagecache.Locked, own *record.Base, cached *record.CachedImage) error {
	// An earlier attempt may have begun its own copy.
	if err := imagecache.Remove(ctx, c.Provider, &record.CachedImage{Volume: own.Volume}); err != nil {
		return err
	}
	cached.AddEdition(u.file.Edition)
	if err := c.Save(ctx, cached); err != nil {
		return err
	}
	_, err := u.editBase(ctx, u.key, func(b *record.Base) {
		*b = cached.Base()
		b.Key, b.Label, b.Edition = u.key, own.Label, u.file.Edition
	})
	return err
}

// write uploads the image to the record's volume, unless that is complete.
func (u *upload) write(ctx context.Context) (*record.Base, error) {
	token := rand.Text()
	base, err := u.editBase(ctx, u.key, func(b *record.Base) { b.Upload = token })
	if err != nil || base.Complete {
		return base, err
	}
	if err := u.makeRoom(ctx, base); err != nil {
		return nil, err
	}
	content, err := os.Open(u.file.Path)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	sum, counter := sha256.New(), &uploadCounter{attempt: u.attempt, status: Status{Doing: "uploading", Total: u.file.Bytes}}
	if err := u.provider.Driver.Upload(ctx, base.Volume, io.TeeReader(content, io.MultiWriter(sum, counter)), u.file.Bytes); err != nil {
		return nil, err
	}
	if fmt.Sprintf("sha256:%x", sum.Sum(nil)) != u.content {
		return nil, fmt.Errorf("image %s changed during its upload", u.want.Label)
	}
	if err := u.checkLock(ctx); err != nil {
		return nil, err
	}
	base, err = u.editBase(ctx, u.key, func(b *record.Base) {
		if b.Upload == token {
			b.Upload, b.Complete, b.Format, b.Size, b.Edition, b.Content = "", true, u.file.Format, u.file.VirtualSize, u.file.Edition, u.content
		}
	})
	if err == nil && !base.Complete {
		return nil, errors.New("another attempt took over the upload")
	}
	return base, err
}

// makeRoom removes what an earlier attempt left in the pool, and checks again that the image fits: other images may have taken the space.
// libvirt 11.3 crashes when an upload fills a pool. That looks like a lost connection, so without this check each retry would crash it again.
func (u *upload) makeRoom(ctx context.Context, base *record.Base) error {
	if !u.provider.Capabilities.Pools {
		return nil
	}
	if err := u.provider.Driver.RemoveImage(ctx, *base); err != nil {
		return err
	}
	return u.checkSpace(ctx, base.Volume.Pool, u.file)
}

// baseToUpload returns the key of the image's incomplete copy.
// If an earlier attempt already completed the upload, it returns the key of any copy of the image.
func (r *runState) baseToUpload(ctx context.Context, want Image) (key string, err error) {
	s, err := r.stack(ctx)
	if err != nil {
		return "", err
	}
	source := plan.ImageKey(s.Secret, r.texts, want.Image)
	for _, base := range s.Record.Bases {
		if base.Source() == source && (key == "" || !base.Complete) {
			key = base.Key
		}
	}
	if key == "" {
		return "", notInRecord("image", want.Label)
	}
	return key, nil
}

// editBase applies edit to an image's entry in the record, and returns the entry. edit may be nil. It leaves a complete entry unchanged.
func (r *runState) editBase(ctx context.Context, key string, edit func(*record.Base)) (*record.Base, error) {
	s, err := r.stack(ctx)
	if err != nil {
		return nil, err
	}
	base := s.Record.Base(key)
	if base == nil {
		return nil, notInRecord("image", key)
	}
	if base.Complete || edit == nil {
		return base, nil
	}
	edit(base)
	if err := r.provider.Store.Save(ctx, s.Record, s.Secret); err != nil {
		return nil, fmt.Errorf("record the upload: %w", err)
	}
	return base, nil
}

type uploadCounter struct {
	attempt *attempt
	status  Status
}

func (c *uploadCounter) Write(b []byte) (int, error) {
	c.status.Done += int64(len(b))
	c.attempt.report(c.status)
	return len(b), nil
}
