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
	vol, err := p.recreateVolume(c, v.Pool, newVolume(v.Name, "raw", 0))
	if err != nil {
		return err
	}
	if err := c.uploadSparse(vol, content, size); err != nil {
		c.discard.Store(true) // the stream's state is unknown
		return fmt.Errorf("upload volume %s: %w", v.Name, err)
	}
	written, err := c.fileLength(vol)
	if err == nil && written != size {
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

// Download implements provider.Downloader.
func (p *Provider) Download(ctx context.Context, image record.Base) (io.ReadCloser, int64, error) {
	v := image.Volume
	length, err := withConn(ctx, p, p.quickTimeout, func(c *conn) (int64, error) {
		vol, err := c.volume(v)
		if err != nil {
			return 0, err
		}
		return c.fileLength(vol)
	})
	if err != nil {
		return nil, 0, fmt.Errorf("download volume %s: %w", v.Name, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	go func() {
		defer cancel()
		err := p.do(ctx, p.slowTimeout, func(c *conn) error {
			vol, err := c.volume(v)
			if err != nil {
				return err
			}
			sink := &downloadSink{to: writer, cancel: cancel}
			if err = c.download(vol, sink); err == nil && sink.written != length {
				err = fmt.Errorf("%d of %d bytes arrived", sink.written, length)
			}
			return err
		})
		if err != nil {
			err = fmt.Errorf("download volume %s: %w", v.Name, err)
		}
		writer.CloseWithError(err)
	}()
	return reader, length, nil
}

// downloadSink cancels a download whose reader has gone. It returns no error, because go-libvirt cannot abort a stream that it receives.
type downloadSink struct {
	to      io.Writer
	cancel  context.CancelFunc
	written int64
}

func (s *downloadSink) Write(data []byte) (int, error) {
	n, err := s.to.Write(data)
	if s.written += int64(n); err != nil {
		s.cancel()
	}
	return len(data), nil
}
