package libvirt

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/record"
)

// Upload implements provider.Images.
func (p *Provider) Upload(ctx context.Context, v record.Volume, content io.Reader, size int64) error {
	// libvirt does not reply when the sender aborts a stream. So if reading the content fails, cancel the call.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err := p.write(ctx, p.slowTimeout, v.Pool, func(c *conn) error { return p.upload(c, v, cancellingReader{content, cancel}, size) })
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("upload volume %s: %w", v.Name, context.Cause(ctx))
	}
	return err
}

type cancellingReader struct {
	from   io.Reader
	cancel context.CancelCauseFunc
}

func (r cancellingReader) Read(b []byte) (int, error) {
	n, err := r.from.Read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		r.cancel(err)
	}
	return n, err
}

func (p *Provider) upload(c *conn, v record.Volume, content io.Reader, size int64) error {
	// An earlier attempt may still be writing. Delete its file, so that it cannot write to the one that this attempt creates.
	if err := c.removeVolume(v); err != nil {
		return err
	}
	vol, err := p.ensureVolume(c, v.Pool, newVolume(v.Name, "raw", 0))
	if err != nil {
		return err
	}
	if err := c.uploadSparse(vol, content, size); err != nil {
		c.discard.Store(true) // the stream's state is unknown
		return fmt.Errorf("upload volume %s: %w", v.Name, err)
	}
	_, _, written, err := c.StorageVolGetInfoFlags(vol, uint32(golibvirt.StorageVolGetPhysical))
	if err == nil && written != uint64(size) {
		return fmt.Errorf("upload volume %s: %d of %d bytes arrived", v.Name, written, size)
	}
	return err
}

// SHA256 implements provider.Hasher.
func (p *Provider) SHA256(ctx context.Context, v record.Volume) (string, error) {
	return withConn(ctx, p, p.slowTimeout, func(c *conn) (string, error) {
		vol, err := c.volume(v)
		if err != nil {
			return "", err
		}
		hash := sha256.New()
		if err := c.download(vol, hash); err != nil {
			return "", fmt.Errorf("read volume %s: %w", v.Name, err)
		}
		return hex.EncodeToString(hash.Sum(nil)), nil
	})
}

func (c *conn) download(vol golibvirt.StorageVol, to io.Writer) error {
	c.discard.Store(true) // go-libvirt never closes a download, so libvirtd keeps it open until the connection closes
	return c.StorageVolDownload(vol, to, 0, 0, 0)
}
