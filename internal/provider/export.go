package provider

import (
	"context"
	"io"

	"github.com/drover-vm/drover/internal/record"
)

// Downloader reads images.
type Downloader interface {
	// Download opens an image's file, and returns its length. Reading fails, and does not just end, if the file is incomplete.
	Download(ctx context.Context, image record.Base) (file io.ReadCloser, length int64, err error)
}

// Flattener copies an overlay together with the images below it. A driver with the capability Overlays needs it to export a layer.
type Flattener interface {
	// Flatten writes a new qcow2 volume that has no backing file, and reports how many bytes that has so far.
	// The hypervisor cannot stop the copy. So once it has begun, Flatten waits for it even if ctx ends.
	Flatten(ctx context.Context, overlay, flat record.Volume, report func(bytes int64)) error
	// RemoveFlat deletes what Flatten has made. It first waits for a copy that is still running.
	RemoveFlat(ctx context.Context, flat record.Volume) error
}
