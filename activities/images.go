package activities

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/image"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// ImageStep is the input of FetchImage and UploadImage.
type ImageStep struct {
	Image Image `json:"image"`
	Step
}

// FetchResult is the result of FetchImage.
type FetchResult struct {
	// Warning is set if the cached copy was used because the server is unreachable.
	Warning string `json:"warning,omitempty"`
}

// FetchImage downloads an image into the worker's cache. It checks that the image fits in the root disks and in the pool.
func (a *Activities) FetchImage(ctx context.Context, in ImageStep) (FetchResult, error) {
	return try(ctx, a, in.Run, "image "+in.Image.Label, func(t *attempt) (FetchResult, error) {
		file, err := t.fetch(ctx, in.Image)
		if err != nil {
			return FetchResult{}, err
		}
		for _, m := range t.Stack.Machines {
			if profile := t.Stack.ProfileOf(m); profile.Image == in.Image.Image {
				if err := plan.CheckDisk(m.Hostname, profile.Size.Disk, in.Image.Label, file.VirtualSize); err != nil {
					return FetchResult{}, err
				}
			}
		}
		if err := in.Image.Limit.Check(in.Image.Label, file.VirtualSize); err != nil {
			return FetchResult{}, err
		}
		return FetchResult{Warning: t.redactor.Replace(file.Warning)}, t.checkSpace(ctx, t.Stack.Target.Pool, file)
	})
}

// checkSpace fails if an image does not fit in the pool. Holes take no space there, but finding them means reading the whole file.
// So checkSpace looks for them only if the file's full length does not fit.
func (t *attempt) checkSpace(ctx context.Context, pool string, file image.File) error {
	err := t.provider.Driver.CheckSpace(ctx, pool, file.Bytes)
	if !fault.IsPermanent(err) {
		return err
	}
	content, err := os.Open(file.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	defer context.AfterFunc(ctx, func() { content.Close() })()
	size, err := provider.DataSize(content)
	if err != nil {
		return err
	}
	return t.provider.Driver.CheckSpace(ctx, pool, size)
}

// fetch contacts the server only once in a run, so that the upload uses the same file that FetchImage checked.
func (t *attempt) fetch(ctx context.Context, want Image) (image.File, error) {
	if known, ok := t.fetched.Load(want.Image); ok && !want.Local {
		file := known.(image.File)
		if _, err := os.Stat(file.Path); err == nil { // A newer version may have replaced the file in the cache.
			return file, nil
		}
	}
	file, err := image.Fetch(ctx, t.env, image.Source{Location: t.texts[want.Source], SHA256: want.SHA256}, t.reportImage)
	if err == nil {
		t.fetched.Store(want.Image, file)
	}
	return file, err
}

func (t *attempt) reportImage(p image.Progress) { t.report(Status(p)) }

// UploadImage writes an image to the pool. A partial upload looks like a complete one, so the record stores whether it finished.
func (a *Activities) UploadImage(ctx context.Context, in ImageStep) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		file, err := t.fetch(ctx, in.Image)
		if err != nil {
			return err
		}
		token := rand.Text()
		key, err := t.baseToUpload(ctx, in.Image)
		if err != nil {
			return err
		}
		base, err := t.editBase(ctx, key, func(b *record.Base) { b.Upload = token })
		if err != nil || base.Complete {
			return err
		}
		if err := t.makeRoom(ctx, base, file); err != nil {
			return err
		}
		content, err := os.Open(file.Path)
		if err != nil {
			return err
		}
		defer content.Close()
		counter := &uploadCounter{attempt: t, status: Status{Doing: "uploading", Total: file.Bytes}}
		if err := t.provider.Driver.Upload(ctx, base.Volume, io.TeeReader(content, counter), file.Bytes); err != nil {
			return err
		}
		if err := t.checkUnchanged(ctx, in.Image, file); err != nil {
			return err
		}
		if err := t.checkLock(ctx); err != nil {
			return err
		}
		base, err = t.editBase(ctx, key, func(b *record.Base) {
			if b.Upload == token {
				b.Upload, b.Complete, b.Format, b.Size, b.Edition = "", true, file.Format, file.VirtualSize, file.Edition
			}
		})
		if err == nil && !base.Complete {
			return errors.New("another attempt took over the upload")
		}
		return err
	})
}

// makeRoom removes what an earlier attempt left in the pool, and checks again that the image fits: other images may have taken the space.
// libvirt 11.3 crashes when an upload fills a pool. That looks like a lost connection, so without this check each retry would crash it again.
func (t *attempt) makeRoom(ctx context.Context, base *record.Base, file image.File) error {
	if !t.provider.Capabilities.Pools {
		return nil
	}
	if err := t.provider.Driver.RemoveImage(ctx, *base); err != nil {
		return err
	}
	return t.checkSpace(ctx, base.Volume.Pool, file)
}

// checkUnchanged fails the attempt if a local file was modified during its upload.
// The volume would then not match the content version in the record.
func (t *attempt) checkUnchanged(ctx context.Context, want Image, uploaded image.File) error {
	if !want.Local || want.SHA256 != "" {
		return nil
	}
	now, err := image.Identify(ctx, t.env, image.Source{Location: t.texts[want.Source]}, t.reportImage)
	if err == nil && now.ID != uploaded.Edition {
		return fmt.Errorf("image %s changed during its upload", want.Label)
	}
	return err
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

// editBase applies edit to an image's entry in the record, and returns the entry. It leaves a complete entry unchanged.
func (r *runState) editBase(ctx context.Context, key string, edit func(*record.Base)) (*record.Base, error) {
	s, err := r.stack(ctx)
	if err != nil {
		return nil, err
	}
	base := s.Record.Base(key)
	if base == nil {
		return nil, notInRecord("image", key)
	}
	if base.Complete {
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
