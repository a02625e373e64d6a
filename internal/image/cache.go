package image

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/session"
)

// The files of an entry, besides the image.
const (
	lockName      = "lock"
	manifestName  = "image.json"
	partialName   = "download.part"
	validatorName = "download.validator"
	unpackingName = "unpack.part"
)

// entry is the locked folder in the cache that belongs to one source.
type entry struct {
	dir  string
	lock *flock.Flock
}

// manifest describes an entry's finished image. It is written last, so an image without a manifest is incomplete and is ignored.
type manifest struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	// Version changes whenever the source's content does. It is a checksum, an ETag or a Last-Modified date.
	Version string `json:"version"`
	// Edition is the image's File.Edition. It is empty in an entry that Drover's first release wrote.
	Edition string `json:"edition,omitempty"`
}

// CacheDir returns the folder in which Drover caches images and the hashes of files.
func CacheDir(env session.Env) (string, error) {
	switch {
	case filepath.IsAbs(env["DROVER_CACHE"]):
		return env["DROVER_CACHE"], nil
	case env["DROVER_CACHE"] != "":
		return "", fault.Permanent("DROVER_CACHE is not an absolute path").Try("start it with /")
	case filepath.IsAbs(env["XDG_CACHE_HOME"]):
		return filepath.Join(env["XDG_CACHE_HOME"], "drover"), nil
	case filepath.IsAbs(env["HOME"]):
		return filepath.Join(env["HOME"], ".cache", "drover"), nil
	}
	return "", fault.Permanent("there is no folder for the image cache").Try("set DROVER_CACHE or HOME")
}

// lock waits until it can lock the source's cache entry. Each call opens the lock file again, so the lock works between goroutines
// as well as between processes.
func (f *fetcher) lock(ctx context.Context, source string) (*entry, error) {
	root, err := CacheDir(f.env)
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256([]byte(source))
	e := &entry{dir: filepath.Join(root, "images", hex.EncodeToString(key[:16]))}
	if err := os.MkdirAll(e.dir, 0o700); err != nil {
		return nil, err
	}
	e.lock = flock.New(e.path(lockName))
	for {
		if locked, err := e.lock.TryLock(); locked || err != nil {
			return e, err
		}
		waiting := Progress{Doing: "waiting for another download"}
		if info, err := os.Stat(e.path(partialName)); err == nil {
			waiting.Done = info.Size()
		}
		f.reportProgress(waiting)
		if err := clock.Sleep(ctx, 200*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (e *entry) unlock() { e.lock.Close() }

func (e *entry) path(name string) string { return filepath.Join(e.dir, name) }

// readManifest returns the entry's manifest. It reports false unless the image exists and has the recorded size.
func (e *entry) readManifest() (manifest, bool) {
	var m manifest
	text, err := os.ReadFile(e.path(manifestName))
	if err != nil || json.Unmarshal(text, &m) != nil {
		return m, false
	}
	info, err := os.Stat(e.path(m.Name))
	return m, err == nil && info.Size() == m.Bytes
}

// open describes the image that a manifest names.
func (e *entry) open(m manifest) (File, error) {
	file, err := inspect(e.path(m.Name))
	file.Edition = m.Edition
	return file, err
}

func (e *entry) save(m manifest) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return renameio.WriteFile(e.path(manifestName), text, 0o600, renameio.WithTempDir(e.dir))
}

// publish checks that the named file is a usable image, makes it the entry's image, and removes the entry's other data files. If m
// has no edition, the file's checksum is used as the edition.
func (f *fetcher) publish(ctx context.Context, e *entry, name string, m manifest) (File, error) {
	file, err := inspect(e.path(name))
	if err != nil {
		os.Remove(e.path(name))
		return File{}, err
	}
	if m.Edition == "" {
		sum, err := f.sumFile(ctx, e.path(name), "")
		if err != nil {
			return File{}, err
		}
		m.Edition = sum.edition()
	}
	// Each edition gets a new file name. A path that was returned earlier may be deleted, but its content never changes.
	m.Name, m.Bytes = rand.Text()+"."+file.Format, file.Bytes
	file.Path, file.Edition = e.path(m.Name), m.Edition
	if err := commit(e.path(name), file.Path); err != nil {
		return File{}, err
	}
	if err := e.save(m); err != nil {
		return File{}, err
	}
	files, err := os.ReadDir(e.dir)
	for _, other := range files {
		if name := other.Name(); name != lockName && name != manifestName && name != m.Name {
			os.Remove(e.path(name))
		}
	}
	return file, err
}

// commit syncs a file to disk and then renames it, so that a power failure cannot leave an incomplete file under the new name.
func commit(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Sync(); err != nil {
		return err
	}
	return os.Rename(from, to)
}
