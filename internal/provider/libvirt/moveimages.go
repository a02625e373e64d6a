package libvirt

// This file copies volumes between hosts, and compares images. A qcow2 file names its backing file by a path, which differs between hosts.

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"slices"

	"github.com/lima-vm/go-qcow2reader/image/qcow2"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// ImageDigest implements provider.Mover.
func (p *Provider) ImageDigest(ctx context.Context, image record.Base) (string, error) {
	file, _, err := p.Download(ctx, image)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var content io.Reader = file
	if image.Format == "qcow2" {
		if content, _, err = withBacking(file, ""); err != nil {
			return "", fmt.Errorf("read volume %s: %w", image.Volume.Name, err)
		}
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// CopyImage implements provider.Mover.
func (p *Provider) CopyImage(ctx context.Context, image record.Base, target provider.Driver, to record.Base, report func(done, total int64)) error {
	other, err := asLibvirt(target)
	if err != nil {
		return err
	}
	job := volumeCopy{from: image.Volume, to: to.Volume, qcow2: image.Format == "qcow2"}
	if to.Parent != nil {
		if job.backing, err = withConn(ctx, other, other.quickTimeout, func(c *conn) (string, error) { return c.volumePath(to.Parent.Volume) }); err != nil {
			return err
		}
	}
	meter := &meter{}
	defer meter.reportTo(ctx, report)()
	return p.copyVolume(ctx, other, job, meter)
}

// volumeCopy describes the copy of a volume that nothing writes to.
type volumeCopy struct {
	from, to record.Volume
	qcow2    bool
	// backing is the path of the copy's backing file, if it has one.
	backing string
}

// copyVolume copies a file byte for byte, so the snapshots inside a qcow2 file come along.
func (p *Provider) copyVolume(ctx context.Context, target *Provider, job volumeCopy, meter *meter) error {
	file, length, err := p.Download(ctx, record.Base{Volume: job.from})
	if err != nil {
		return err
	}
	defer file.Close()
	meter.total.Store(max(meter.total.Load(), meter.done.Load()+length))
	content := io.TeeReader(file, meter)
	if job.qcow2 {
		var old string
		if content, old, err = withBacking(content, job.backing); err != nil {
			return fmt.Errorf("read volume %s: %w", job.from.Name, err)
		}
		if old != "" && job.backing == "" {
			return fault.Permanent("volume %s is built on %s, which is not one of the stack's images", job.from.Name, old).
				Try("on its hypervisor, merge that file into it with `qemu-img rebase -b ''`")
		}
	}
	if err := target.Upload(ctx, job.to, content, length); err != nil {
		return err
	}
	// Until a refresh, libvirt takes the volume for a raw one.
	return target.do(ctx, target.slowTimeout, func(c *conn) error {
		pool, err := c.StoragePoolLookupByName(job.to.Pool)
		if err != nil {
			return err
		}
		return target.refresh(c, pool)
	})
}

// The limits of the qcow2 format.
const (
	maxClusterSize   = 2 << 20
	maxBackingLength = 1023
)

// withBacking returns a qcow2 file with another path for its backing file, and the old path. The path is the last thing in the first cluster.
// A file that has no backing file is returned as it is.
func withBacking(file io.Reader, backing string) (changed io.Reader, old string, err error) {
	start, err := io.ReadAll(io.LimitReader(file, maxClusterSize))
	if err != nil {
		return nil, "", err
	}
	var header qcow2.HeaderFieldsV2
	if _, err := binary.Decode(start, binary.BigEndian, &header); err != nil || string(header.Magic[:]) != qcow2.Magic {
		return nil, "", fault.Permanent("it is not a qcow2 file").Try("restore the volume from a backup")
	}
	changed = io.MultiReader(bytes.NewReader(start), file)
	if header.BackingFileOffset == 0 {
		return changed, "", nil
	}
	cluster := start[:min(len(start), 1<<min(header.ClusterBits, 30))]
	room := cluster[min(header.BackingFileOffset, uint64(len(cluster))):]
	if int(header.BackingFileSize) > len(room) {
		return nil, "", fault.Permanent("its qcow2 header is damaged").Try("restore the volume from a backup")
	}
	old = string(room[:header.BackingFileSize])
	clear(room[:header.BackingFileSize])
	if len(backing) > min(len(room), maxBackingLength) || slices.ContainsFunc(room[:len(backing)], func(b byte) bool { return b != 0 }) {
		return nil, "", fault.Permanent("its qcow2 header has no room for the path %s", backing).Try("use a pool whose folder has a shorter path")
	}
	header.BackingFileSize = uint32(copy(room, backing))
	_, err = binary.Encode(start, binary.BigEndian, header)
	return changed, old, err
}
