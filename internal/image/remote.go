package image

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/drover-vm/drover/internal/fault"
)

// remote returns the image at a URL or a catalog name.
func (f *fetcher) remote(ctx context.Context, o origin) (File, error) {
	// If the user gave a checksum, it is the cache key: the content is the same from any mirror or signed URL.
	e, err := f.lock(ctx, cmp.Or(string(o.want), o.url))
	if err != nil {
		return File{}, err
	}
	defer e.unlock()
	stored, cached := e.readManifest()
	if cached && o.want != "" {
		stored.Edition = o.want.edition()
		return e.open(stored)
	}

	var latest remoteInfo
	if cached {
		latest, err = f.queryServer(ctx, o, f.checkTimeout)
	} else if o.release != nil && o.want == "" {
		latest, err = f.queryServer(ctx, o, f.stallTimeout)
	}
	if unreachable, ok := errors.AsType[*unreachableError](err); ok && cached && ctx.Err() == nil {
		return f.fallBack(ctx, e, o, stored, unreachable)
	}
	if err != nil {
		return File{}, err
	}
	// A manifest from the first release has no edition. Add it if the server still has the same content.
	if cached && stored.Edition == "" && latest.edition != "" && stored.Version == cmp.Or(string(latest.sum), latest.validator) {
		stored.Edition = latest.edition
		if err := e.save(stored); err != nil {
			return File{}, err
		}
	}
	if cached && latest.edition != "" && stored.Edition == latest.edition {
		return e.open(stored)
	}

	httpClient, err := newClient(f.env, f.stallTimeout)
	if err != nil {
		return File{}, err
	}
	defer httpClient.CloseIdleConnections()
	want := cmp.Or(o.want, latest.sum)
	httpClient.hasChecksum = want != ""
	file, err := f.installFromAny(ctx, httpClient, e, o, want)
	if fault.IsPermanent(err) {
		os.Remove(e.path(partialName))
		os.Remove(e.path(unpackingName))
	}
	return file, err
}

// fallBack returns the cached copy, with a warning that the server could not confirm it.
func (f *fetcher) fallBack(ctx context.Context, e *entry, o origin, stored manifest, unreachable *unreachableError) (File, error) {
	switch {
	case stored.Edition != "":
	case o.release != nil:
		stored.Edition = checksum(stored.Version).edition()
	case stored.Version != "":
		stored.Edition = urlEdition(o.url, stored.Version, stored.Bytes)
	default:
		sum, _, err := f.localSum(ctx, e.path(stored.Name))
		if err != nil {
			return File{}, err
		}
		stored.Edition = sum.edition()
	}
	file, err := e.open(stored)
	file.Warning = unreachable.warning(o) + " It uses the copy that it downloaded earlier."
	return file, err
}

// installFromAny installs the image from its URL. If that leads to a mirror that is down, or lacks the right file, it uses the
// publisher's own server instead.
func (f *fetcher) installFromAny(ctx context.Context, httpClient *client, e *entry, o origin, want checksum) (File, error) {
	file, err := f.install(ctx, httpClient, e, o, want)
	_, down := errors.AsType[*unreachableError](err)
	if o.release == nil || !down && !fault.IsPermanent(err) {
		return file, err
	}
	for _, folder := range o.release.origins {
		o.url = folder + o.release.image
		if file, err := f.install(ctx, httpClient, e, o, want); !isNotFound(err) {
			return file, err
		}
	}
	return file, err
}

// install downloads the image, verifies it against want if that is set, unpacks it, and stores it in the cache entry.
func (f *fetcher) install(ctx context.Context, httpClient *client, e *entry, o origin, want checksum) (File, error) {
	partial := e.path(partialName)
	done, err := f.download(ctx, httpClient, e, o.url, want != "")
	if err != nil {
		return File{}, err
	}
	head, err := readHead(partial)
	if err != nil {
		return File{}, err
	}
	if err := refuseText(head); err != nil {
		return File{}, err
	}
	if want != "" {
		got, err := f.sumFile(ctx, partial, want)
		switch {
		case err != nil:
			return File{}, err
		case got == want:
		case done.resumed: // The part from the earlier attempt may be wrong, so download the whole file again.
			if err := os.Remove(partial); err != nil {
				return File{}, err
			}
			return f.install(ctx, httpClient, e, o, want)
		case o.want == "":
			return File{}, mismatch(got, want).Try("a mirror may be in the middle of an update: run the command again later")
		default:
			return File{}, mismatch(got, want)
		}
	}
	m := manifest{Version: done.validator, Edition: urlEdition(o.url, done.validator, done.length)}
	if want != "" {
		m = manifest{Version: string(want), Edition: want.edition()}
	}
	if compressionOf(head) == nil {
		return f.publish(ctx, e, partialName, m)
	}
	if err := f.unpack(ctx, partial, e.path(unpackingName)); err != nil {
		return File{}, err
	}
	return f.publish(ctx, e, unpackingName, m)
}
