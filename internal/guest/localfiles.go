package guest

import (
	"io"
	"io/fs"
	"os"
	"syscall"
)

// LocalFiles returns this host's file system.
func LocalFiles() FileSystem { return localFiles{} }

type localFiles struct{}

func (localFiles) Stat(name string) (fs.FileInfo, error)   { return os.Stat(name) }
func (localFiles) Lstat(name string) (fs.FileInfo, error)  { return os.Lstat(name) }
func (localFiles) ReadLink(name string) (string, error)    { return os.Readlink(name) }
func (localFiles) Glob(string) ([]string, error)           { return nil, nil }
func (localFiles) Mkdir(name string) error                 { return os.Mkdir(name, 0o777) }
func (localFiles) open(name string) (io.ReadCloser, error) { return os.Open(name) }

func (localFiles) ReadDir(name string) ([]fs.FileInfo, error) {
	folder, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdir(0)
}

func (localFiles) openFolder(name string) (targetFolder, error) {
	root, err := os.OpenRoot(name)
	return localFolder{root}, err
}

// localFolder is an os.Root, so no name or link from a guest can lead out of it.
type localFolder struct{ *os.Root }

func (f localFolder) create(name string) (newFile, error) {
	return f.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

func (f localFolder) copyOwner(name string, from fs.FileInfo) error {
	owner := from.Sys().(*syscall.Stat_t)
	return f.Lchown(name, int(owner.Uid), int(owner.Gid))
}
