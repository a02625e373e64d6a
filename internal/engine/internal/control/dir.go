// Package control manages the files that commands and the embedded engine use to find each other and to coordinate.
package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Namespace is the embedded engine's one namespace.
const Namespace = "default"

// Dir is the engine's private folder.
type Dir string

// In returns the engine's folder in a Drover home.
func In(home string) Dir { return Dir(filepath.Join(home, "engine")) }

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Make creates the folder, and the home that contains it, with mode 0700.
func (d Dir) Make() error { return os.MkdirAll(string(d), 0o700) }

// WriteJSON replaces a private file atomically, so that a reader never sees half of it.
func WriteJSON[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return writePrivate(path, data, (*renameio.PendingFile).CloseAtomicallyReplace)
}

// ReadJSON reads what WriteJSON wrote.
func ReadJSON[T any](path string) (T, error) {
	var value T
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("read %s: %w", path, err)
	}
	return value, nil
}

// WriteOnce creates a private file unless it exists. If several processes call it at once, the file gets the complete data of
// one of them.
func WriteOnce(path string, data []byte) error {
	// Unlike a rename, a hard link fails if the path exists.
	link := func(file *renameio.PendingFile) error {
		if err := file.Sync(); err != nil {
			return err
		}
		return os.Link(file.Name(), path)
	}
	if err := writePrivate(path, data, link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// writePrivate writes data to a temporary file with mode 0600, and calls publish to put it at path.
func writePrivate(path string, data []byte, publish func(*renameio.PendingFile) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// The data may be secret, so the temporary file stays in the private folder, and not in $TMPDIR.
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return publish(file)
}
