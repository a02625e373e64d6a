package terraform

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/drover-vm/drover/internal/image"
)

// maxLabel is the length of a hostname.
const maxLabel = 63

var (
	accents  = regexp.MustCompile(`\p{Mn}`)
	nonLabel = regexp.MustCompile(`[^a-z0-9]+`)
	isLabel  = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)
)

// label makes text fit to name a stack, a group, a machine or a network. The result has a letter, and is at most that long.
func label(text string, length int) string {
	name := strings.ToLower(accents.ReplaceAllString(norm.NFD.String(text), ""))
	if !isLabel.MatchString(name) {
		name = strings.Trim(nonLabel.ReplaceAllString(name, "-"), "-")
	}
	if name = name[:min(len(name), length)]; strings.Trim(name, "0123456789-") == "" {
		name = "vm-" + name
	}
	return strings.TrimRight(name[:min(len(name), length)], "-")
}

// namespace hands out labels, each once.
type namespace map[string]bool

func (taken namespace) claim(text string, length int) string {
	name := label(text, length)
	for i := 2; taken[name]; i++ {
		suffix := fmt.Sprintf("-%d", i)
		name = label(text, max(length-len(suffix), 1)) + suffix
	}
	taken[name] = true
	return name
}

func groupNames() namespace { return namespace{"all": true, "ungrouped": true} }

// folders turn a path that Terraform reads from one folder into one that a stack file in another can give.
type folders struct{ terraform, stack string }

func (f folders) path(path string) string {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "~/") {
		return path
	}
	// Abs fails only with no working folder, and Rel only for a path that is not absolute.
	target, _ := filepath.Abs(filepath.Join(f.terraform, path))
	base, _ := filepath.Abs(f.stack)
	relative, _ := filepath.Rel(base, target)
	return cmp.Or(relative, path)
}

// image returns the provider's source of a volume as `image` takes it, less a URL's credentials and query, which
// may hold a token. cut says that it had either.
func (f folders) image(source string) (written string, cut bool) {
	if u, err := url.Parse(source); err == nil && u.Scheme == "file" {
		source = u.Path
	} else if strings.Contains(source, "://") {
		written = public(source)
		return written, written != source
	}
	if written = f.path(source); !strings.ContainsAny(written, "/.") || slices.Contains(image.CatalogNames(), written) {
		return "./" + written, false // it would pass for a name in the catalog
	}
	return written, false
}

var privateParts = regexp.MustCompile(`(://)[^/]*@|\?.*`)

// public returns a URL without the parts that may hold a secret.
func public(address string) string { return privateParts.ReplaceAllString(address, "$1") }
