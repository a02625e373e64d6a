// Package tree lists and hashes the local files and folders that a run sends to its guests.
package tree

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
)

// Entry is a file, a folder or a symbolic link.
type Entry struct {
	// Path is relative to the tree's root, whose own Path is ".".
	Path string
	Mode fs.FileMode
	// SHA256 and Size are set for a file, and Link for a symbolic link.
	SHA256   string
	Size     int64
	Link     string
	Modified time.Time
}

// Tree is a file, or a folder with everything in it. A folder's entry comes before the entries inside it.
type Tree struct {
	Entries []Entry
	// Open reads the file of an entry.
	Open func(Entry) (io.ReadCloser, error)
	// Digest changes with any content, name, link or mode in a folder. For a single file, it is the SHA-256 of the content.
	Digest string
}

// OfText returns a tree that is one file with this content.
func OfText(text string) *Tree {
	sum := sha256.Sum256([]byte(text))
	entry := Entry{Path: ".", SHA256: hex.EncodeToString(sum[:]), Size: int64(len(text)), Modified: time.Now()}
	return &Tree{
		Entries: []Entry{entry}, Digest: entry.SHA256,
		Open: func(Entry) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil },
	}
}

// Scanner reads trees.
type Scanner struct {
	// CacheDir keeps the hashes of files, so that an unchanged file is not read again. It may be empty.
	CacheDir string
	// Skip has the absolute paths of files to leave out of any folder.
	Skip []string
}

// Scan reads the file or folder at an absolute path. It follows a symbolic link only at that path itself.
// It leaves out sockets, pipes and devices, which have no content to send.
func (s Scanner) Scan(ctx context.Context, path string) (*Tree, error) {
	root, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, unreadable(err)
	}
	hashes, digest := openHashes(s.CacheDir, root), sha256.New()
	t := &Tree{Open: func(e Entry) (io.ReadCloser, error) {
		file, err := os.Open(filepath.Join(root, e.Path))
		return file, unreadable(err)
	}}
	err = filepath.WalkDir(root, func(name string, item fs.DirEntry, err error) error {
		if err != nil || item.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		relative, err := filepath.Rel(root, name)
		if err != nil || relative != "." && slices.Contains(s.Skip, filepath.Join(path, relative)) {
			return err
		}
		e, err := readEntry(ctx, name, item, hashes)
		e.Path = relative
		fmt.Fprintf(digest, "%q %o %s %q\n", e.Path, e.Mode, e.SHA256, e.Link)
		t.Entries = append(t.Entries, e)
		return err
	})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, unreadable(err)
	case len(t.Entries) == 0:
		return nil, fault.Permanent("%s is neither a regular file nor a folder", path)
	}
	hashes.save()
	if t.Digest = t.Entries[0].SHA256; t.Digest == "" {
		t.Digest = hex.EncodeToString(digest.Sum(nil))
	}
	return t, nil
}

func readEntry(ctx context.Context, name string, item fs.DirEntry, hashes *hashCache) (e Entry, err error) {
	info, err := item.Info()
	if err != nil {
		return e, err
	}
	switch e.Mode = info.Mode(); {
	case e.Mode.IsRegular():
		e.Size, e.Modified = info.Size(), info.ModTime()
		e.SHA256, err = hashes.of(ctx, name)
	case !e.Mode.IsDir():
		e.Mode = fs.ModeSymlink // A link's permissions differ between systems, and mean nothing.
		e.Link, err = os.Readlink(name)
	}
	return e, err
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fault.Permanent("%w", err).Try("check that the file exists and that you may read it, and run the same command again")
}
