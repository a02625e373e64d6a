package guest

import (
	"io"
	"io/fs"
	"time"
)

// FileSystem is one side of a Copy. LocalFiles and Client.Files return one.
type FileSystem interface {
	Stat(name string) (fs.FileInfo, error)
	Lstat(name string) (fs.FileInfo, error)
	// ReadDir describes a folder's entries, and does not follow links.
	ReadDir(name string) ([]fs.FileInfo, error)
	ReadLink(name string) (string, error)
	// Glob returns the paths that match a pattern. This host has none, because the user's shell has already expanded its patterns.
	Glob(pattern string) ([]string, error)
	Mkdir(name string) error

	open(name string) (io.ReadCloser, error)
	openFolder(name string) (targetFolder, error)
}

// targetFolder is the folder that a copy writes to. Names are relative to it. The exported methods are those of os.Root.
type targetFolder interface {
	Lstat(name string) (fs.FileInfo, error)
	Mkdir(name string, mode fs.FileMode) error
	Symlink(text, name string) error
	Rename(from, to string) error
	Remove(name string) error
	Chmod(name string, mode fs.FileMode) error
	Chtimes(name string, accessed, modified time.Time) error
	Close() error

	// create makes a new file that only its owner can read. It fails if the name exists.
	create(name string) (newFile, error)
	// copyOwner gives a file the user and group of another file in this folder.
	copyOwner(name string, from fs.FileInfo) error
}

type newFile interface {
	io.WriteCloser
	Sync() error
}
