package ops

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/drover-vm/drover/internal/fault"
)

// partialFile is a large file that gets its name only once it is whole.
// Its temporary name is always the same, so the next try reuses the space of one that was killed.
type partialFile struct {
	file  *os.File
	path  string
	force bool
	// renamed is true once the temporary name is free for another command.
	renamed bool
}

func createPartial(path string, force bool) (*partialFile, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil && force {
		path = target
	}
	f := &partialFile{path: path, force: force}
	if err := f.checkName(); err != nil {
		return nil, err
	}
	temporary := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".drover-partial")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o644)
	if err != nil {
		return nil, f.explain(err)
	}
	// Not every file system has locks, so only a lock that someone else holds is an error.
	held := errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	opened, _ := file.Stat()
	if named, _ := os.Lstat(temporary); held || !os.SameFile(opened, named) {
		file.Close()
		return nil, fault.Permanent("another command is writing %s", path).Try("wait for it, or name another file with -o")
	}
	f.file = file
	if err := file.Truncate(0); err != nil {
		f.discard()
		return nil, f.explain(err)
	}
	return f, nil
}

func (f *partialFile) checkName() error {
	switch info, err := os.Lstat(f.path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return f.explain(err)
	case !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink:
		return fault.Permanent("%s is not a regular file", f.path).Try("name a file with -o")
	case !f.force:
		return fault.Permanent("%s already exists", f.path).Try("name another file with -o, or overwrite this one with --force")
	}
	return nil
}

func (f *partialFile) WriteAt(data []byte, offset int64) (int, error) {
	n, err := f.file.WriteAt(data, offset)
	return n, f.explain(err)
}

// finish gives the file its name, and returns its length.
func (f *partialFile) finish() (int64, error) {
	if err := f.file.Sync(); err != nil {
		return 0, f.explain(err)
	}
	info, err := f.file.Stat()
	if err != nil {
		return 0, f.explain(err)
	}
	// A link cannot replace a file that has appeared meanwhile, but not every file system has links.
	if !f.force && os.Link(f.file.Name(), f.path) == nil {
		return info.Size(), nil
	}
	if err := f.checkName(); err != nil {
		return 0, err
	}
	err = os.Rename(f.file.Name(), f.path)
	f.renamed = err == nil
	return info.Size(), f.explain(err)
}

// discard removes the temporary name. Call it after finish too.
func (f *partialFile) discard() {
	if !f.renamed {
		_ = os.Remove(f.file.Name()) // The next try would reuse it.
	}
	f.file.Close()
}

// explain names the user's file in an error, in place of the temporary one.
func (f *partialFile) explain(err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fault.Permanent("write %s: %w", f.path, err).Try("free some space there, or name a file on another disk with -o")
	}
	return fault.Permanent("write %s: %w", f.path, err).Try("name a file in a folder that you can write to with -o")
}
