package database

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

func (f File) markPath() string { return string(f) + ".damaged" }

// Mark records damage that was found while the database was in use. Probe then fails.
func (f File) Mark() error { return os.WriteFile(f.markPath(), nil, 0o600) }

func (f File) checkMark() error {
	if _, err := os.Stat(f.markPath()); err == nil {
		return damaged("the engine could not read a part of it")
	}
	return nil
}

// SetAside moves the database's folder, with its write-ahead log, from data/ to damaged/ in one rename. It returns the file's
// new path.
func (f File) SetAside() (string, error) {
	folder := filepath.Dir(string(f))
	damagedDir := filepath.Join(folder, "..", "..", "damaged")
	if err := os.MkdirAll(damagedDir, 0o700); err != nil {
		return "", err
	}
	kept := filepath.Join(damagedDir, time.Now().UTC().Format("20060102-150405.000"))
	return filepath.Join(kept, filepath.Base(string(f))), os.Rename(folder, kept)
}

// Exists is false only if the file is known to be missing.
func (f File) Exists() bool {
	_, err := os.Stat(string(f))
	return !errors.Is(err, fs.ErrNotExist)
}
