package activities

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"

	"github.com/drover-vm/drover/internal/image"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// UploadImage gives the stack a copy of an image on each host that needs one: the copy in that host's cache, or else a new one.
func (a *Activities) UploadImage(ctx context.Context, in ImageStep) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		file, content, err := t.fetchWithContent(ctx, in.Image)
		if err != nil {
			return err
		}
		keys, err := t.basesToUpload(ctx, in.Image)
		if err != nil {
			return err
		}
		var transfers []*transfer
		for _, key := range keys {
			transfers = append(transfers, &transfer{
				key: key, from: record.Base{Content: content, Edition: file.Edition, Format: file.Format, Size: file.VirtualSize},
				write: func(to record.Base, report func(done, total int64)) error {
					return t.upload(ctx, file, content, to, report)
				},
			})
		}
		return a.transferAll(ctx, t, "uploading", transfers)
	})
}

// basesToUpload returns the keys of the image's incomplete copies, except those that a move fills.
// If an earlier attempt already completed the upload, it returns the keys of the complete ones.
func (r *runState) basesToUpload(ctx context.Context, want Image) (keys []string, err error) {
	s, err := r.stack(ctx)
	if err != nil {
		return nil, err
	}
	source, used := plan.ImageKey(s.Secret, r.texts, want.Image), map[string]bool{}
	for _, m := range s.Record.WithGateways() {
		used[m.Image], used[m.CDROM] = true, true
	}
	for _, base := range s.Record.Bases {
		// An upload that was interrupted on a host that is now out of reach waits for that host.
		if _, away := r.provider.On(base.Volume.Host()); base.Source() == source && used[base.Key] && (away == nil || want.needs(base.Volume.Pool)) {
			keys = append(keys, base.Key)
		}
	}
	if len(keys) == 0 {
		return nil, notInRecord("image", want.Label)
	}
	return keys, nil
}

// upload writes an image's file to a base's volume. content identifies the bytes that the file must have.
func (t *attempt) upload(ctx context.Context, file image.File, content string, to record.Base, report func(done, total int64)) error {
	if err := t.makeRoom(ctx, file, to); err != nil {
		return err
	}
	opened, err := os.Open(file.Path)
	if err != nil {
		return err
	}
	defer opened.Close()
	sum, counter := sha256.New(), &provider.Counter{Total: file.Bytes, Report: report}
	if err := t.provider.Driver.Upload(ctx, to.Volume, io.TeeReader(opened, io.MultiWriter(sum, counter)), file.Bytes); err != nil {
		return err
	}
	if fmt.Sprintf("sha256:%x", sum.Sum(nil)) != content {
		return fmt.Errorf("image %s changed during its upload", to.Label)
	}
	return nil
}

// makeRoom removes what an earlier attempt left in the pool, and checks again that the image fits: other images may have taken the space.
// libvirt 11.3 crashes when an upload fills a pool. That looks like a lost connection, so without this check each retry would crash it again.
func (t *attempt) makeRoom(ctx context.Context, file image.File, base record.Base) error {
	if !t.provider.Capabilities.Pools {
		return nil
	}
	if err := t.provider.Driver.RemoveImage(ctx, base); err != nil {
		return err
	}
	return t.checkSpace(ctx, base.Volume.Pool, file)
}
