package image

import (
	"context"
	"io"
	"time"
)

// Progress describes the current stage of a fetch.
type Progress struct {
	// Doing is "waiting for another download", "downloading", "verifying" or "unpacking".
	Doing string
	// Done and Total count bytes. Total is 0 when it is not known.
	Done, Total int64
}

// progressReader reports how many bytes have been read through it. Reads fail once its context has ended.
type progressReader struct {
	io.Reader
	stopped  func() error
	report   func(Progress)
	progress Progress
	reported time.Time
}

func (f *fetcher) progressReader(ctx context.Context, r io.Reader, start Progress) *progressReader {
	return &progressReader{Reader: r, stopped: ctx.Err, report: f.reportProgress, progress: start}
}

func (r *progressReader) Read(p []byte) (int, error) {
	if err := r.stopped(); err != nil {
		return 0, err
	}
	n, err := r.Reader.Read(p)
	r.progress.Done += int64(n)
	if n > 0 && (r.progress.Done == r.progress.Total || time.Since(r.reported) > 200*time.Millisecond) {
		r.reported = time.Now()
		r.report(r.progress)
	}
	return n, err
}

func (f *fetcher) reportProgress(p Progress) {
	if f.report != nil {
		f.report(p)
	}
}
