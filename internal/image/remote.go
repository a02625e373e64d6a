package image

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"os"

	"github.com/drover-vm/drover/internal/fault"
)

// maxChecksumFile is hundreds of times the size of any publisher's.
const maxChecksumFile = 4 << 20

// origin is an image on the web.
type origin struct {
	url string
	// want is the checksum that the user gave, if any.
	want checksum
	// release is set for a catalog name.
	release *release
}

func (f *fetcher) remote(ctx context.Context, o origin) (File, error) {
	// Under a checksum the bytes are the same from any mirror, and from any signed URL.
	e, err := f.lock(ctx, cmp.Or(string(o.want), o.url))
	if err != nil {
		return File{}, err
	}
	defer e.unlock()
	held, cached := e.held()
	if cached && o.want != "" {
		return inspect(e.path(held.Name))
	}
	web, err := newClient(f.env, f.stall)
	if err != nil {
		return File{}, err
	}
	defer web.CloseIdleConnections()
	if cached && !f.stale(ctx, web, o, held) {
		return inspect(e.path(held.Name))
	}

	want := o.want
	if want == "" && o.release != nil {
		if want, err = web.published(ctx, *o.release); err != nil {
			return File{}, err
		}
	}
	file, err := f.install(ctx, web, e, o, want)
	if fault.IsPermanent(err) {
		os.Remove(e.path(partialName))
		os.Remove(e.path(unpackingName))
	}
	return file, err
}

// stale reports whether the server has another edition than the cache. One that cannot say in time is taken to have none.
func (f *fetcher) stale(ctx context.Context, web *client, o origin, held manifest) bool {
	ctx, cancel := context.WithTimeout(ctx, f.glance)
	defer cancel()
	if o.release != nil {
		sum, err := web.published(ctx, *o.release)
		return err == nil && string(sum) != held.Version
	}
	response, err := web.send(ctx, http.MethodHead, o.url, nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	current := validator(response)
	return response.StatusCode == http.StatusOK && !isPage(response) && current != "" && current != held.Version
}

func (f *fetcher) install(ctx context.Context, web *client, e *entry, o origin, want checksum) (File, error) {
	partial := e.path(partialName)
	done, err := f.download(ctx, web, e, o.url, want != "")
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
		case done.resumed: // The earlier part may be at fault.
			if err := os.Remove(partial); err != nil {
				return File{}, err
			}
			return f.install(ctx, web, e, o, want)
		case o.want == "":
			return File{}, mismatch(got, want).Try("a mirror may be in the middle of an update: run the command again later")
		default:
			return File{}, mismatch(got, want)
		}
	}
	version := cmp.Or(string(want), done.validator)
	if packerOf(head) == nil {
		return e.publish(partialName, version)
	}
	if err := f.unpack(ctx, partial, e.path(unpackingName)); err != nil {
		return File{}, err
	}
	return e.publish(unpackingName, version)
}

// published returns the checksum that a release's publisher gives today.
func (c *client) published(ctx context.Context, r release) (checksum, error) {
	const remedy = "the release may have moved: give the image's URL and sha256 instead of its name"
	address := r.folder + r.checksums
	response, err := c.send(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", statusError(address, response, remedy)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxChecksumFile))
	if err != nil {
		return "", err
	}
	sum, ok := findChecksum(string(text), r)
	if !ok {
		return "", fault.Permanent("%s has no checksum for %s", address, r.image).Try(remedy)
	}
	return sum, nil
}
