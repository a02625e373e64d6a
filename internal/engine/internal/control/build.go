package control

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"time"
)

// Build identifies a Drover binary.
type Build struct {
	ID       string    `json:"id"`
	Modified time.Time `json:"modified"`
}

// ThisBuild identifies the running binary.
func ThisBuild() (Build, error) {
	path, err := os.Executable()
	if err != nil {
		return Build{}, err
	}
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
	return Build{ID: fmt.Sprintf("%x-%d", head.Sum(nil)[:12], info.Size()), Modified: info.ModTime()}, nil
}

// Supersedes reports whether b is another program than old, and a later one. Two versions in use side by side
// therefore don't take turns at replacing each other's engine.
func (b Build) Supersedes(old Build) bool { return b.ID != old.ID && b.Modified.After(old.Modified) }
