package activities

import (
	"context"
	"os"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/image"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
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
		pools := in.Image.Pools
		if len(pools) == 0 {
			pools = []string{t.Stack.Target.Pool}
		}
		for _, pool := range pools {
			if err := t.checkSpace(ctx, pool, file); err != nil && (!fault.IsPermanent(err) || !t.isCached(ctx, in.Image, pool)) {
				return FetchResult{}, err
			}
		}
		return FetchResult{Warning: t.redactor.Replace(file.Warning)}, nil
	})
}

// isCached reports whether the pool has a copy of an image, which the plan could not tell before the image was fetched.
func (t *attempt) isCached(ctx context.Context, want Image, pool string) bool {
	_, content, err := t.fetchWithContent(ctx, want)
	cache, _ := live.LoadCache(ctx, t.provider.Store, t.provider.Driver)
	return err == nil && cache.Base(pool, content) != nil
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

// fetchWithContent also identifies the image's bytes, as image.Content does.
func (t *attempt) fetchWithContent(ctx context.Context, want Image) (file image.File, content string, err error) {
	if file, err = t.fetch(ctx, want); err == nil {
		content, err = image.Content(ctx, t.env, file, t.reportImage)
	}
	return file, content, err
}
