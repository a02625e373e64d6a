package imagecache

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Export says which layer to write as one qcow2 file with no backing file.
type Export struct {
	Layer record.Volume
	// Owner is the user whose prune removes what is left if the process is killed.
	Owner string
	// To must be empty.
	To     io.WriterAt
	Report func(ExportProgress)
}

// ExportStep is a part of an export that may take minutes.
type ExportStep string

// The steps. Only a layer that is an overlay is flattened.
const (
	Flattening  ExportStep = "flatten"
	Downloading ExportStep = "download"
)

// ExportProgress counts the bytes of a step. For Flattening, Total is an estimate.
type ExportProgress struct {
	Step        ExportStep
	Done, Total int64
}

// Export writes a layer to a file. It leaves nothing on the hypervisor, even if ctx ends. If the process is killed, Prune removes what is left.
func (c Command) Export(ctx context.Context, export Export) error {
	id := "export-" + strings.ToLower(rand.Text()[:12])
	job := &exportJob{Command: c, Export: export, lock: c.Lock("@" + id), flat: record.Volume{Pool: export.Layer.Pool, Name: "drover-" + id}}
	lasting := context.WithoutCancel(ctx)
	err := c.WithLock(ctx, func(locked Locked) error { return job.register(lasting, locked) })
	if !job.registered {
		return err
	}
	var removed error
	if err == nil {
		err = job.lock.WithLock(lasting, func(*record.Lease) {}, func(func() error) error {
			err := job.write(ctx)
			removed = job.removeFlat(lasting)
			return err
		})
	}
	// The entry goes last, because only the entry leads a prune to the volume and the lease.
	if removed == nil {
		removed = job.lock.Release(lasting)
	}
	if removed == nil {
		removed = c.Store.ForgetCachedImage(lasting, job.flat)
	}
	if removed != nil {
		return errors.Join(err, fault.Permanent("the temporary image %s is left: %w", job.flat.Name, removed).Try("`drover images prune` removes it"))
	}
	return err
}

type exportJob struct {
	Command
	Export
	lock locks.Lock
	// flat names the export's entry in the cache, and the flat copy.
	flat record.Volume
	// registered is true once the entry may exist.
	registered bool
	layer      *plan.Cached
	// chainBytes is the space that the layer and the images below it take.
	chainBytes int64
}

// register adds the export's entry to the cache, and takes its lock. See record.CachedImage.IsExport.
func (j *exportJob) register(ctx context.Context, c Locked) error {
	cache, err := c.Load(ctx)
	if err != nil {
		return err
	}
	if j.layer = cache.Find(j.Layer); j.layer == nil || !j.layer.Usable {
		return fault.Permanent("layer %s is gone, or it or its base image has changed", j.Layer.Name).Try("`drover up --rebake` bakes a new one")
	}
	j.chainBytes = j.layer.Bytes
	if parent := j.layer.Parent; parent != nil {
		described, err := c.Driver.DescribeImages(ctx, record.Base{Volume: parent.Volume})
		if err != nil {
			return err
		}
		j.chainBytes += described[parent.Volume].Bytes
	}
	j.registered = true
	err = c.Save(ctx, &record.CachedImage{
		Volume: j.flat, Label: j.Layer.Name, Owner: j.Owner, Created: time.Now().UTC(),
		Parent: &record.Parent{Volume: j.Layer, Format: j.layer.Format, Size: j.layer.Size, Version: j.layer.Version},
		Holds:  []record.Hold{{Lock: j.lock.Name, Lease: j.lock.Lease.ID}},
	})
	if err != nil {
		return err
	}
	return j.lock.Await(ctx, func(*record.Lease) {})
}

func (j *exportJob) write(ctx context.Context) error {
	downloader, ok := j.Driver.(provider.Downloader)
	if !ok {
		return fault.Permanent("this provider cannot download images")
	}
	source := j.layer.Base()
	if flattener, ok := j.Driver.(provider.Flattener); ok {
		if err := j.flatten(ctx, flattener); err != nil {
			return err
		}
		source = record.Base{Volume: j.flat, Format: "qcow2"}
	}
	convert, known := map[string]func(io.WriterAt, io.Reader) error{"qcow2": copyQcow2, "raw": rawToQcow2}[source.Format]
	if !known {
		return fault.Permanent("layer %s has the format %s, and Drover can export only qcow2 and raw", j.Layer.Name, source.Format).
			Try("download it with `openstack image save %s`, and convert it with qemu-img", j.Layer.Name)
	}
	file, length, err := downloader.Download(ctx, source)
	if err != nil {
		return err
	}
	defer file.Close()
	report := func(done, total int64) { j.Report(ExportProgress{Step: Downloading, Done: done, Total: total}) }
	return convert(j.To, io.TeeReader(file, &provider.Counter{Total: length, Report: report}))
}

func (j *exportJob) flatten(ctx context.Context, flattener provider.Flattener) error {
	// A full pool pauses the guests that write to it, so do not just try.
	if err := j.Driver.CheckSpace(ctx, j.flat.Pool, j.chainBytes); fault.IsPermanent(err) {
		return fault.Permanent("there is no room for a temporary copy of the layer: %v", err).
			Try("free some space in that pool; `drover images prune --dry-run` lists the images that nothing uses")
	} else if err != nil {
		return err
	}
	report := func(done int64) {
		j.Report(ExportProgress{Step: Flattening, Done: done, Total: max(done, j.chainBytes)})
	}
	report(0)
	return flattener.Flatten(ctx, j.Layer, j.flat, report)
}

func (j *exportJob) removeFlat(ctx context.Context) error {
	if flattener, ok := j.Driver.(provider.Flattener); ok {
		return flattener.RemoveFlat(ctx, j.flat)
	}
	return nil
}

// releaseExportLock removes the lease that a killed export has left. It does nothing for any other entry.
func releaseExportLock(ctx context.Context, store provider.Locks, entry *record.CachedImage) error {
	if !entry.IsExport() || len(entry.Holds) == 0 {
		return nil
	}
	return store.Release(ctx, entry.Holds[0].Lock, entry.Holds[0].Lease)
}
