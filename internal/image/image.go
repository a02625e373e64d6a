// Package image turns a path, a URL or a catalog name into a verified, unpacked disk image on this host.
package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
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

// Progress is how far one stage of a fetch has come.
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
}

// Fetch returns the image that source names, from the cache if it can. It calls report, which may be nil, on the
// caller's goroutine and a few times a second at most. After an error that is not permanent, another call resumes the work.
func Fetch(ctx context.Context, env session.Env, source Source, report func(Progress)) (File, error) {
	f := fetcher{env: env, report: report, catalog: catalog, stall: 30 * time.Second, glance: 5 * time.Second}
	return f.fetch(ctx, source)
}

type fetcher struct {
	env     session.Env
	report  func(Progress)
	catalog map[string]release
	// stall is how long a server may stay silent, and glance how long it has to say whether a cached image is stale.
	stall, glance time.Duration
}

func (f *fetcher) fetch(ctx context.Context, source Source) (File, error) {
	file, err := f.locate(ctx, source)
	if err == nil {
		return file, nil
	}
	if ctx.Err() != nil {
		return File{}, ctx.Err()
	}
	for _, lasting := range []error{fs.ErrPermission, syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.ENOTDIR} {
		if errors.Is(err, lasting) && !fault.IsPermanent(err) {
			err = fault.Permanent("%w", err).Try("point DROVER_CACHE at a folder that you can write, with room for the image")
		}
	}
	name := source.Location
	if !filepath.IsAbs(name) {
		name = redact(name)
	}
	return File{}, fmt.Errorf("image %s: %w", name, err)
}

func (f *fetcher) locate(ctx context.Context, source Source) (File, error) {
	want := checksum(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(source.SHA256)), "sha256:"))
	if source.SHA256 != "" && !sha256Hex.MatchString(string(want)) {
		return File{}, fault.Permanent("sha256 is not 64 hexadecimal digits").Try("copy it from the output of `sha256sum`")
	}
	if filepath.IsAbs(source.Location) {
		return f.local(ctx, source.Location, want)
	}
	if r, ok := f.catalog[source.Location]; ok {
		return f.remote(ctx, origin{url: r.folder + r.image, want: want, release: &r})
	}
	u, err := url.Parse(source.Location)
	switch {
	case err != nil:
		return File{}, fault.Permanent("the URL is malformed").Try("percent-encode any special characters in it")
	case u.Scheme == "file" && u.Host == "" && filepath.IsAbs(u.Path):
		return f.local(ctx, u.Path, want)
	case (u.Scheme == "http" || u.Scheme == "https") && u.Host != "":
		return f.remote(ctx, origin{url: source.Location, want: want})
	}
	return File{}, fault.Permanent("not an absolute path, an HTTP or HTTPS URL, or a catalog name").
		Try("the catalog has %s", strings.Join(CatalogNames(), ", "))
}

func (f *fetcher) local(ctx context.Context, path string, want checksum) (File, error) {
	unreadable := func(err error) error {
		return fault.Permanent("%w", errors.Unwrap(err)).Try("check the path, which is relative to the stack file, and your right to read it")
	}
	info, err := os.Stat(path)
	if err != nil {
		return File{}, unreadable(err)
	}
	if !info.Mode().IsRegular() {
		return File{}, fault.Permanent("not a regular file").Try("name a qcow2, raw or ISO file")
	}
	head, err := readHead(path)
	if err != nil {
		return File{}, unreadable(err)
	}
	if want != "" {
		got, err := f.sumFile(ctx, path, want)
		if err != nil {
			return File{}, err
		}
		if got != want {
			return File{}, mismatch(got, want)
		}
	}
	if packerOf(head) == nil {
		return inspect(path)
	}

	e, err := f.lock(ctx, "file "+path)
	if err != nil {
		return File{}, err
	}
	defer e.unlock()
	version := fmt.Sprint(info.Size(), info.ModTime().UnixNano(), " ", want)
	if held, ok := e.held(); ok && held.Version == version {
		return inspect(e.path(held.Name))
	}
	if err := f.unpack(ctx, path, e.path(unpackingName)); err != nil {
		return File{}, err
	}
	return e.publish(unpackingName, version)
}

func mismatch(got, want checksum) *fault.Error {
	return fault.Permanent("its checksum is %s, not %s", got, want).
		Try("sha256 covers the file as published, before it is unpacked; if the publisher has replaced the file, update the sum")
}

// meter reports the bytes read through it, and stops with its context.
type meter struct {
	io.Reader
	stopped  func() error
	report   func(Progress)
	progress Progress
	reported time.Time
}

func (f *fetcher) meter(ctx context.Context, r io.Reader, start Progress) *meter {
	return &meter{Reader: r, stopped: ctx.Err, report: f.tell, progress: start}
}

func (m *meter) Read(p []byte) (int, error) {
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

func (f *fetcher) tell(p Progress) {
	if f.report != nil {
		f.report(p)
	}
}
