package image

import (
	"context"
	"io"
	"net/http"

	"github.com/drover-vm/drover/internal/fault"
)

// maxChecksumFile is a size limit in bytes. It is hundreds of times larger than any publisher's checksum file.
const maxChecksumFile = 4 << 20

const releaseMoved = "the release may have moved: give the image's URL and sha256 instead of its name"

// published downloads the release's checksum file, verifies its signature if the release has a key, and returns the image's
// checksum.
func (c *client) published(ctx context.Context, r release) (sum checksum, err error) {
	if len(r.origins) == 0 {
		return c.publishedIn(ctx, r, r.folder)
	}
	for _, folder := range r.origins {
		if sum, err = c.publishedIn(ctx, r, folder); !isNotFound(err) {
			break
		}
	}
	return sum, err
}

func (c *client) publishedIn(ctx context.Context, r release, folder string) (checksum, error) {
	address := folder + r.checksums
	text, err := c.readSmall(ctx, address)
	if err != nil {
		return "", err
	}
	if r.key != nil {
		var detached []byte
		if r.signature != "" {
			if detached, err = c.readSmall(ctx, folder+r.signature); err != nil {
				return "", err
			}
		}
		if text, err = r.signedText(text, detached); err != nil {
			return "", fault.Permanent("%s does not have a valid signature from its publisher: %w", address, err).
				Try("a mirror may be in the middle of an update: try again later. " +
					"If the publisher has a new key, upgrade Drover, or check the image yourself and give its sha256")
		}
	}
	sum, ok := findChecksum(string(text), r)
	if !ok {
		return "", fault.Permanent("%s has no checksum for %s", address, r.image).Try(releaseMoved)
	}
	return sum, nil
}

// readSmall downloads a checksum file or a signature into memory.
func (c *client) readSmall(ctx context.Context, address string) ([]byte, error) {
	response, err := c.send(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(address, response, releaseMoved)
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, maxChecksumFile))
	if err != nil {
		return nil, requestError(err)
	}
	if looksLikePage(content) {
		return nil, fault.Permanent("%s answered with a web page", address).Try("a login page or a proxy may be in the way: open that address in a browser")
	}
	return content, nil
}
