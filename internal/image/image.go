// Package image turns a path, a URL or a catalog name into a verified, unpacked disk image on this host.
package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/session"
)

// Source says where an image comes from.
type Source struct {
	// Location is an absolute path, an HTTP or HTTPS URL, or one of CatalogNames.
	Location string
	// SHA256 is optional. It covers the file as published, before any unpacking.
	SHA256 string
}

// Progress describes the current stage of a fetch.
type Progress struct {
	// Doing is "waiting for another download", "downloading", "verifying" or "unpacking".
	Doing string
	// Done and Total count bytes. Total is 0 when it is not known.
	Done, Total int64
}

// File is an image that is ready to upload. Callers only read it.
type File struct {
	Path string
	// Format is "qcow2" or "raw". An ISO is raw.
	Format string
	// Bytes is the length of the file, and VirtualSize that of the disk it holds.
	Bytes, VirtualSize int64
	// Edition identifies the content. It has the format of Edition.ID.
	Edition string
	// Warning is a message for the user. It is set when the server is unreachable, so the cached copy may be out of date.
	Warning string
	// inPlace is true if Path is the user's own file. Edition is then the sum of its bytes.
	inPlace bool
}

// Fetch returns the image that source names, from the cache if it can. It calls report, which may be nil, on the
// caller's goroutine and a few times a second at most. After an error that is not permanent, another call resumes the work.
func Fetch(ctx context.Context, env session.Env, source Source, report func(Progress)) (File, error) {
	return newFetcher(env, report).fetch(ctx, source)
}

type fetcher struct {
	env     session.Env
	report  func(Progress)
	catalog map[string]release
	// stallTimeout is how long a server may send nothing. checkTimeout is the shorter limit that applies when Drover only checks
	// whether an image has changed.
	stallTimeout, checkTimeout time.Duration
}

func newFetcher(env session.Env, report func(Progress)) *fetcher {
	return &fetcher{env: env, report: report, catalog: catalog, stallTimeout: 30 * time.Second, checkTimeout: 5 * time.Second}
}

func (f *fetcher) fetch(ctx context.Context, source Source) (File, error) {
	o, err := f.resolve(source)
	if err != nil {
		return File{}, wrapError(ctx, source, err)
	}
	get := f.remote
	if o.path != "" {
		get = f.local
	}
	file, err := get(ctx, o)
	if err != nil {
		return File{}, wrapError(ctx, source, err)
	}
	return file, nil
}

// wrapError adds the image's name to an error. It also makes file system errors such as a full disk permanent, with a remedy.
func wrapError(ctx context.Context, source Source, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, permanent := range []error{fs.ErrPermission, syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.ENOTDIR} {
		if errors.Is(err, permanent) && !fault.IsPermanent(err) {
			err = fault.Permanent("%w", err).Try("point DROVER_CACHE at a folder that you can write, with room for the image")
		}
	}
	return fmt.Errorf("image %s: %w", source.name(), err)
}

// name returns the location without credentials or a query string, for use in messages.
func (s Source) name() string {
	if filepath.IsAbs(s.Location) {
		return s.Location
	}
	return redact(s.Location)
}

// origin is a validated Source. It has either a path or a URL.
type origin struct {
	name, path, url string
	// want is the checksum that the user gave, if any.
	want checksum
	// release is set for a catalog name.
	release *release
}

func (f *fetcher) resolve(source Source) (origin, error) {
	o := origin{name: source.name(), want: checksum(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(source.SHA256)), "sha256:"))}
	if source.SHA256 != "" && !sha256Hex.MatchString(string(o.want)) {
		return o, fault.Permanent("sha256 is not 64 hexadecimal digits").Try("copy it from the output of `sha256sum`")
	}
	r, inCatalog := f.catalog[source.Location]
	u, err := url.Parse(source.Location)
	switch {
	case filepath.IsAbs(source.Location):
		o.path = source.Location
	case inCatalog:
		o.url, o.release = r.folder+r.image, &r
	case err != nil:
		return o, fault.Permanent("the URL is malformed").Try("percent-encode any special characters in it")
	case u.Scheme == "file" && u.Host == "" && filepath.IsAbs(u.Path):
		o.path = u.Path
	case (u.Scheme == "http" || u.Scheme == "https") && u.Host != "":
		o.url = source.Location
	default:
		return o, fault.Permanent("not an absolute path, an HTTP or HTTPS URL, or a catalog name").
			Try("the catalog has %s", strings.Join(CatalogNames(), ", "))
	}
	return o, nil
}

func mismatch(got, want checksum) *fault.Error {
	return fault.Permanent("its checksum is %s, not %s", got, want).
		Try("sha256 covers the file as published, before it is unpacked; if the publisher has replaced the file, update the sum")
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

func (m *progressReader) Read(p []byte) (int, error) {
	if err := m.stopped(); err != nil {
		return 0, err
	}
	n, err := m.Reader.Read(p)
	m.progress.Done += int64(n)
	if n > 0 && (m.progress.Done == m.progress.Total || time.Since(m.reported) > 200*time.Millisecond) {
		m.reported = time.Now()
		m.report(m.progress)
	}
	return n, err
}

func (f *fetcher) reportProgress(p Progress) {
	if f.report != nil {
		f.report(p)
	}
}
