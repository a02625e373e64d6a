package stack

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/image"
)

// fileLike matches a path such as disk.qcow2 or ./disk, but not a catalog name such as ubuntu-24.04.
var fileLike = regexp.MustCompile(`/|\.[A-Za-z][A-Za-z0-9]*$`)

func (l *loader) finishImage(i *Image, n *node, iso bool) {
	from := n.at("source")
	switch {
	case n.has("source") == n.has("existing"):
		l.problem(n, "needs either source or existing")
	case n.has("sha256") && (from == nil || i.Source == "none"):
		l.problem(n.at("sha256"), "applies only to a source")
	case i.Source == "none":
		*i = Image{None: true}
	case from.valid():
		i.Written, i.Source = i.Source, l.imageSource(n, i.Source, from.source.dir, iso)
	}
}

func (l *loader) imageSource(n *node, written, dir string, iso bool) string {
	if strings.Contains(written, "://") {
		u, err := url.Parse(written)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
			l.problem(n, "is not a valid http or https URL; give a local file as a plain path")
			return ""
		}
		return u.Scheme + written[len(u.Scheme):]
	}
	if !iso && slices.Contains(image.CatalogNames(), written) {
		return written
	}
	path := resolve(dir, written)
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		l.problem(n, "%s is a folder", path)
	case err == nil && !info.Mode().IsRegular():
		l.problem(n, "%s is not a regular file", path)
	case err == nil:
	case !iso && !fileLike.MatchString(written):
		l.problem(n, "%q is neither a file nor in the catalog%s", truncate(written), suggest(written, image.CatalogNames()))
	default:
		what, known := err.Error(), len(l.missing)
		if isNotExist(err) {
			what = "there is no file " + path
		}
		if l.reportMissing(n, what); len(l.missing) > known {
			l.missing[known].Image = true
		}
	}
	return path
}
