package guest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// The guest keeps a manifest for each target of a transfer. It says what Drover has put there, so that the next transfer needs no checksum
// of the guest's files, and deletes nothing but Drover's own.

// sentState says how far an entry has got.
type sentState string

const (
	// sending means that the entry may be the old one, the new one, or missing.
	sending sentState = "sending"
	sent    sentState = "sent"
	// found is a folder that existed before. It keeps its mode and its owner, and is never deleted.
	found sentState = "found"
)

// sentEntry is one line of a manifest.
type sentEntry struct {
	State sentState
	Mode  fs.FileMode
	// Content is a file's SHA-256, or a link's target.
	Content        string
	Size, Modified int64
	// Owner is empty for root, and for an owner that did not exist yet.
	Owner string
}

// ownerToSet is an Owner that no transfer asks for. So the next transfer sets the entry's owner and mode, and keeps its content.
const ownerToSet = "?"

// manifest has the entries by their relative path.
type manifest map[string]sentEntry

// The quotes keep any name intact, even one that is not UTF-8.
const manifestLine = "%s %o %d %d %q %q %q\n"

func (e sentEntry) line(name string) string {
	return fmt.Sprintf(manifestLine, e.State, uint32(e.Mode), e.Size, e.Modified, e.Owner, e.Content, name)
}

func (m manifest) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(m)) {
		text.WriteString(m[name].line(name))
	}
	return text.String()
}

// add reads lines into the manifest. It skips a damaged line, whose entry is then sent again.
func (m manifest) add(text string) {
	for line := range strings.Lines(text) {
		var e sentEntry
		var name string
		if _, err := fmt.Sscanf(line, manifestLine, &e.State, &e.Mode, &e.Size, &e.Modified, &e.Owner, &e.Content, &name); err == nil {
			m[name] = e
		}
	}
}

func manifestName(target string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(target))) }

func (f *rootFiles) manifestPath(target string) string {
	return path.Join(f.state, "files", manifestName(target))
}

// progressPath is where a transfer adds a line for each file that it has sent, so that a retry can go on from there.
// A reboot deletes it, since the files that it lists may not have reached the disk.
func progressPath(target string) string { return "/run/drover-files/" + manifestName(target) }

func (f *rootFiles) listManifests() (map[string]bool, error) {
	files, err := f.ReadDir(path.Dir(f.manifestPath("/")))
	names := map[string]bool{}
	for _, file := range files {
		names[file.Name()] = true
	}
	return names, ignoreNotExist(err)
}

func isWithin(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }
