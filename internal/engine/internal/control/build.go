package control

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/drover-vm/drover/internal/spec"
)

// Build identifies a Drover binary.
type Build struct {
	ID       string    `json:"id"`
	Modified time.Time `json:"modified"`
	// Format is the version of the requests that it writes. It is 0 for a Drover that did not publish one.
	Format int `json:"format"`
}

// ThisBuild identifies the running binary.
func ThisBuild() (Build, error) {
	path, err := os.Executable()
	if err != nil {
		return Build{}, err
	}
	return BuildAt(path)
}

// BuildAt identifies the Drover binary at path. It assumes that the binary has the same format as this program.
func BuildAt(path string) (Build, error) {
	file, err := os.Open(path)
	if err != nil {
		return Build{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Build{}, err
	}
	// The linker puts its build ID, a hash of the whole program, near the start. Reading the rest would slow every command.
	head := sha256.New()
	if _, err := io.Copy(head, io.LimitReader(file, 64<<10)); err != nil {
		return Build{}, err
	}
	return Build{ID: fmt.Sprintf("%x-%d", head.Sum(nil)[:12], info.Size()), Modified: info.ModTime(), Format: spec.Version}, nil
}

// Supersedes reports whether b is a newer build than old. It is never true in both directions, so two installed versions do not
// keep replacing each other's engine. The format is compared before the file's date, because the date can mislead: a packaged
// binary keeps the date of its build, which may be before the day when the old binary was copied.
func (b Build) Supersedes(old Build) bool {
	return b.ID != old.ID && cmp.Or(cmp.Compare(b.Format, old.Format), b.Modified.Compare(old.Modified)) > 0
}
