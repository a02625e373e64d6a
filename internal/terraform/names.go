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

// maxLabel is the maximum length of a hostname.
const maxLabel = 63

var (
	accents  = regexp.MustCompile(`\p{Mn}`)
	nonLabel = regexp.MustCompile(`[^a-z0-9]+`)
	isLabel  = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)
)

// label turns text into a valid name for a stack, a group, a machine or a network. For example, "Équipe_1" becomes "equipe-1". The
// result has at least one letter, and at most length characters.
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

// namespace is a set of names that are already taken.
type namespace map[string]bool

// claim returns a label for text, and marks it as taken. It adds a suffix such as "-2" if the label is already taken.
func (taken namespace) claim(text string, length int) string {
	name := label(text, length)
	for i := 2; taken[name]; i++ {
		suffix := fmt.Sprintf("-%d", i)
		name = label(text, max(length-len(suffix), 1)) + suffix
	}
	taken[name] = true
	return name
}

// groupNames returns a namespace in which Ansible's built-in group names are taken.
func groupNames() namespace { return namespace{"all": true, "ungrouped": true} }

// folders are the folder that Terraform runs in and the folder of the stack file.
type folders struct{ terraform, stack string }

// path converts a path that is relative to Terraform's folder into one that is relative to the stack file.
func (f folders) path(path string) string {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "~/") {
		return path
	}
	// Abs fails only if there is no working directory, and Rel fails only if Abs did.
	target, _ := filepath.Abs(filepath.Join(f.terraform, path))
	base, _ := filepath.Abs(f.stack)
	relative, _ := filepath.Rel(base, target)
	return cmp.Or(relative, path)
}

// image converts the `source` of a Terraform volume into a value for the `image` key. It removes a URL's credentials and query
// string, which may hold a token. stripped is true if it removed anything.
func (f folders) image(source string) (written string, stripped bool) {
	if u, err := url.Parse(source); err == nil && u.Scheme == "file" {
		source = u.Path
	} else if strings.Contains(source, "://") {
		written = withoutSecrets(source)
		return written, written != source
	}
	if written = f.path(source); !strings.ContainsAny(written, "/.") || slices.Contains(image.CatalogNames(), written) {
		return "./" + written, false // without "./", it would be read as a catalog name
	}
	return written, false
}

var secretURLParts = regexp.MustCompile(`(://)[^/]*@|\?.*`)

// withoutSecrets returns a URL without the parts that may hold a secret.
func withoutSecrets(address string) string { return secretURLParts.ReplaceAllString(address, "$1") }
