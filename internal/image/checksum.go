package image

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// checksum is a SHA-256 or SHA-512 in lower-case hex; its length says which.
type checksum string

var (
	sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)
	gnuLine   = regexp.MustCompile(`^(?P<sum>[[:xdigit:]]{64}|[[:xdigit:]]{128}) [ *]?(?P<name>.+)$`)
	bsdLine   = regexp.MustCompile(`^SHA(?:256|512) \((?P<name>.+)\) = (?P<sum>[[:xdigit:]]{64}|[[:xdigit:]]{128})$`)
)

// findChecksum finds the image's checksum in the output of sha256sum or sha512sum, with or without --tag. It skips comments.
func findChecksum(text string, r release) (checksum, bool) {
	// A checksum file that belongs to this image alone may list it under a longer name, with a date or a build number.
	dedicated := strings.HasPrefix(r.checksums, r.image)
	var others []checksum
	for line := range strings.Lines(text) {
		for _, form := range []*regexp.Regexp{gnuLine, bsdLine} {
			match := form.FindStringSubmatch(strings.TrimSpace(line))
			if match == nil {
				continue
			}
			sum := checksum(strings.ToLower(match[form.SubexpIndex("sum")]))
			name := match[form.SubexpIndex("name")]
			if name == r.image {
				return sum, true
			}
			// A publisher's key also signs the checksums of its other products, which must not be accepted for this image.
			if r.key == nil || strings.HasPrefix(name, strings.TrimSuffix(r.image, filepath.Ext(r.image))+"-Build") {
				others = append(others, sum)
			}
		}
	}
	if dedicated && len(others) == 1 {
		return others[0], true
	}
	return "", false
}

// sumFile returns a file's checksum. It uses SHA-512 if like is a SHA-512 checksum, and SHA-256 otherwise.
func (f *fetcher) sumFile(ctx context.Context, path string, like checksum) (checksum, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	if len(like) == 2*sha512.Size {
		hash = sha512.New()
	}
	if _, err := io.Copy(hash, f.progressReader(ctx, file, Progress{Doing: "verifying", Total: info.Size()})); err != nil {
		return "", err
	}
	return checksum(hex.EncodeToString(hash.Sum(nil))), nil
}
