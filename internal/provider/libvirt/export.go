package libvirt

import (
	"context"
	"fmt"
	"sync"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/record"
)

// copyPause is how often Drover looks at a volume that libvirt is writing.
const copyPause = 500 * time.Millisecond

// Flatten implements provider.Flattener. libvirt runs `qemu-img convert`, which reads the whole chain, and gives the copy a backing file
// only if its description has one. Meanwhile libvirt refuses to refresh the pool, and to delete either volume.
func (p *Provider) Flatten(ctx context.Context, overlay, flat record.Volume, report func(bytes int64)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	text, err := newDisk(flat.Name, 0).Marshal() // It gets the overlay's size.
	if err != nil {
		return err
	}
	// The call sends nothing until the copy ends. While libvirt answers on another connection, that silence is not a hang.
	alive := make(chan *watchedSocket, 1)
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() { p.watchCopy(watching, flat, alive, report) })
	return p.write(ctx, p.slowTimeout, flat.Pool, func(c *conn) error {
		source, err := c.volume(overlay)
		if err != nil {
			return err
		}
		pool, err := c.StoragePoolLookupByName(flat.Pool)
		if err != nil {
			return err
		}
		alive <- c.socket
		if _, err := c.StorageVolCreateXMLFrom(pool, text, source, 0); err != nil {
			return fmt.Errorf("copy volume %s: %w", overlay.Name, err)
		}
		return nil
	})
}

// watchCopy reports a volume's size until ctx ends. Each answer from libvirt also counts as activity of the socket that it receives.
func (p *Provider) watchCopy(ctx context.Context, v record.Volume, waiting <-chan *watchedSocket, report func(bytes int64)) {
	var socket *watchedSocket
	select {
	case socket = <-waiting:
	case <-ctx.Done():
		return
	}
	var written int64
	for clock.Sleep(ctx, copyPause) == nil {
		doc, err := withConn(ctx, p, p.quickTimeout, func(c *conn) (*libvirtxml.StorageVolume, error) { return c.describeVolume(v) })
		if (err == nil || errorCode(err) != 0) && !socket.broken.Load() {
			socket.touch()
		}
		if err == nil {
			written = imageOf(doc).Bytes
		}
		report(written)
	}
}

// RemoveFlat implements provider.Flattener.
func (p *Provider) RemoveFlat(ctx context.Context, flat record.Volume) error {
	for {
		busy, err := withConn(ctx, p, p.slowTimeout, func(c *conn) (bool, error) {
			err := c.removeVolume(flat)
			if errorCode(err) != golibvirt.ErrOperationInvalid {
				return false, err
			}
			_, stopped := c.volume(flat) // A stopped pool gives the same error code as a volume that is being written.
			return stopped == nil, ignoreMissing(stopped)
		})
		if !busy {
			return err
		}
		if err := clock.Sleep(ctx, copyPause); err != nil {
			return err
		}
	}
}
