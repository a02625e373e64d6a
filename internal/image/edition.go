package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-vm/drover/internal/session"
)

// Edition identifies one version of an image's content. For example, "debian-12" gets a new edition each time Debian rebuilds it.
type Edition struct {
	// ID is the same on every computer, and holds no secret. It is "" when the server is unreachable.
	//
	//	A source with SHA256  "sha256:" and that sum
	//	A local file          "sha256:" and the sum of its unpacked bytes
	//	A catalog name        "sha256:" or "sha512:", and the first 64 digits of the publisher's checksum
	//	A URL                 "http:" and a hash of its validator; if it has none, as for a local file
	ID string
	// Warning is a sentence for the user. It says why ID is "".
	Warning string
}

// Identify returns the source's current edition, which is the File.Edition that Fetch would return. It downloads the image only if
// the server gives no checksum, ETag or date that identifies the content. The error for a missing local file wraps fs.ErrNotExist.
func Identify(ctx context.Context, env session.Env, source Source, report func(Progress)) (Edition, error) {
	return newFetcher(env, report).identify(ctx, source)
}

func (f *fetcher) identify(ctx context.Context, source Source) (Edition, error) {
	o, err := f.resolve(source)
	if err != nil {
		return Edition{}, wrapError(ctx, source, err)
	}
	if o.path != "" {
		id, err := f.localEdition(ctx, o)
		return Edition{ID: id}, wrapError(ctx, source, err)
	}
	if o.want != "" {
		return Edition{ID: o.want.edition()}, nil
	}
	latest, err := f.queryServer(ctx, o, f.checkTimeout)
	edition := Edition{ID: latest.edition}
	if err == nil && edition.ID == "" {
		var file File
		file, err = f.remote(ctx, o)
		if edition.Warning = file.Warning; file.Warning == "" {
			edition.ID = file.Edition
		}
	}
	if unreachable, ok := errors.AsType[*unreachableError](err); ok && ctx.Err() == nil {
		return Edition{Warning: unreachable.warning(o)}, nil
	}
	return edition, wrapError(ctx, source, err)
}

// Content returns "sha256:" and the sum of a fetched image's bytes. It is the same for every source that has those bytes.
func Content(ctx context.Context, env session.Env, file File, report func(Progress)) (string, error) {
	if file.inPlace {
		return file.Edition, nil
	}
	sum, _, err := newFetcher(env, report).localSum(ctx, file.Path)
	return sum.edition(), err
}

func (c checksum) edition() string {
	if len(c) > 2*sha256.Size {
		return "sha512:" + string(c[:2*sha256.Size])
	}
	return "sha256:" + string(c)
}

// urlEdition derives an edition from a URL's validator. A strong ETag is enough, but a date also needs the file's length, which is
// negative if it is unknown. The result is "" if there is not enough to identify the content.
func urlEdition(address, validator string, length int64) string {
	switch {
	case isETag(validator):
		length = 0
	case validator == "" || length < 0:
		return ""
	}
	// Stacks share an image by its edition, and a query may select another file that has the same date and length.
	_, query, _ := strings.Cut(address, "?")
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d%s", redact(address), validator, length, query))
	return fmt.Sprintf("http:%x", sum[:16])
}
