// Package image turns a path, a URL or a catalog name into a verified, unpacked disk image on this host.
package image

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"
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
