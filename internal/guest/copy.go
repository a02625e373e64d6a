package guest

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync/atomic"

	"github.com/pkg/sftp"
	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/internal/fault"
)

// A read or write of largestChunk is sent as many SFTP requests at once. smallestChunk is one request.
const smallestChunk, largestChunk = 32 << 10, 1 << 20

// Copied counts what a Copy has written.
type Copied struct {
	Files   int   `json:"files"`
	Folders int   `json:"folders"`
	Links   int   `json:"links"`
	Bytes   int64 `json:"bytes"`
	// Skipped lists the sockets, pipes and devices among the sources.
	Skipped []string `json:"skipped"`
}

// Copy copies files and folders into target if that is a folder, and otherwise to that name. Links inside a folder are copied as links.
//
// Each file is written under a temporary name and then renamed, so an interrupted copy leaves the old file or the new one.
// Nothing is written through a link below target. progress gets the bytes copied so far, and may be called from several goroutines.
func Copy(ctx context.Context, sources []Location, target Location, progress func(done, total int64)) (Copied, error) {
	top, err := findSources(sources)
	if err != nil {
		return Copied{}, err
	}
	if target, err = findTarget(target, top); err != nil {
		return Copied{}, err
	}
	all, err := listAll(ctx, top)
	if err != nil {
		return Copied{}, err
	}
	folder, err := target.Files.openFolder(target.Path)
	if err != nil {
		return Copied{}, target.explain("write to", err)
	}
	defer folder.Close()
	c := &copier{target: target, folder: folder, progress: progress}
	return c.copyAll(ctx, all)
}

type copier struct {
	target   Location
	folder   targetFolder
	progress func(done, total int64)
	done     atomic.Int64
	total    int64
}

func (c *copier) copyAll(ctx context.Context, all []copyEntry) (Copied, error) {
	copied := Copied{Skipped: []string{}}
	var newFolders, others []copyEntry
	for _, e := range all {
		switch e.info.Mode().Type() {
		case fs.ModeDir:
			copied.Folders++
			if created, err := c.makeFolder(ctx, e); err != nil {
				return Copied{}, c.target.child(e.to).explain("create", err)
			} else if created {
				newFolders = append(newFolders, e)
			}
		case fs.ModeSymlink:
			copied.Links, others = copied.Links+1, append(others, e)
		case 0:
			copied.Files, others, c.total = copied.Files+1, append(others, e), c.total+e.info.Size()
		default:
			copied.Skipped = append(copied.Skipped, e.from.String())
		}
	}
	c.progress(0, c.total)
	group, copying := errgroup.WithContext(ctx)
	group.SetLimit(filesAtOnce)
	for _, e := range others {
		group.Go(func() error { return c.target.child(e.to).explain("write", c.replace(copying, e)) })
	}
	if err := group.Wait(); err != nil {
		return Copied{}, err
	}
	// A folder gets its mode and time last: it may be read-only, and each new entry changes its time.
	for _, e := range slices.Backward(newFolders) {
		if err := c.setModeAndTime(e.to, e.info.Mode(), e); err != nil {
			return Copied{}, c.target.child(e.to).explain("write", err)
		}
	}
	copied.Bytes = c.done.Load()
	return copied, nil
}

func (c *copier) makeFolder(ctx context.Context, e copyEntry) (created bool, err error) {
	if ctx.Err() != nil || e.to == "." {
		return false, ctx.Err()
	}
	old, err := c.folder.Lstat(e.to)
	if errors.Is(err, fs.ErrNotExist) {
		return true, c.folder.Mkdir(e.to, e.info.Mode().Perm()|0o700)
	}
	if err == nil && !old.IsDir() {
		err = c.inTheWay(e, old)
	}
	return false, err
}

// replace copies a file or a link under a temporary name, and then gives it the real name.
func (c *copier) replace(ctx context.Context, e copyEntry) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	old, err := c.folder.Lstat(e.to)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && old.Mode().Type() == fs.ModeSymlink:
		old = nil
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return c.inTheWay(e, old)
	}
	temporary := inside(path.Dir(e.to), ".drover-cp-"+rand.Text()[:10])
	if e.info.Mode().IsRegular() {
		err = c.writeFile(ctx, e, temporary, old)
	} else {
		err = c.writeLink(e, temporary)
	}
	if err == nil {
		err = c.folder.Rename(temporary, e.to)
	}
	if err != nil {
		_ = c.folder.Remove(temporary) // it fails if the connection is lost
	}
	return err
}

func (c *copier) writeLink(e copyEntry, name string) error {
	text, err := e.from.Files.ReadLink(e.from.Path)
	if err != nil {
		return e.from.explain("read", err)
	}
	return c.folder.Symlink(text, name)
}

// writeFile copies a file to a new name. old is the file that it will replace, or nil.
func (c *copier) writeFile(ctx context.Context, e copyEntry, name string, old fs.FileInfo) error {
	file, err := c.folder.create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := c.writeContent(ctx, e, file); err != nil {
		return err
	}
	mode := e.info.Mode()
	if old != nil {
		// As with cp and scp, a file that exists keeps its mode and owner. Only root can give a file away, so that may fail.
		mode = old.Mode()
		_ = c.folder.copyOwner(name, old)
		if err := file.Sync(); err != nil {
			return err
		}
	}
	if err := file.Close(); err != nil {
		return err
	}
	return c.setModeAndTime(name, mode, e)
}

func (c *copier) writeContent(ctx context.Context, e copyEntry, to io.Writer) error {
	source, err := e.from.Files.open(e.from.Path)
	if err != nil {
		return e.from.explain("read", err)
	}
	defer source.Close()
	chunk := make([]byte, min(max(e.info.Size(), smallestChunk), largestChunk))
	for ctx.Err() == nil {
		n, readErr := source.Read(chunk)
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return e.from.explain("read", readErr)
		}
		if _, err := to.Write(chunk[:n]); err != nil {
			return err
		}
		if c.progress(c.done.Add(int64(n)), c.total); readErr != nil {
			// A lost connection can look like the end of the file. Close needs the server's answer, so it tells the two apart.
			return e.from.explain("read", source.Close())
		}
	}
	return ctx.Err()
}

func (c *copier) setModeAndTime(name string, mode fs.FileMode, e copyEntry) error {
	if err := c.folder.Chtimes(name, e.info.ModTime(), e.info.ModTime()); err != nil {
		return err
	}
	return c.folder.Chmod(name, mode.Perm())
}

func (c *copier) inTheWay(e copyEntry, old fs.FileInfo) error {
	return fault.Permanent("cannot replace the %s %q with the %s %q", kindOf(old), c.target.child(e.to), kindOf(e.info), e.from).
		Try("choose another target")
}

func kindOf(info fs.FileInfo) string {
	switch info.Mode().Type() {
	case 0:
		return "file"
	case fs.ModeDir:
		return "folder"
	case fs.ModeSymlink:
		return "link"
	}
	return "special file"
}

// explain adds the location and a remedy to an error. It does not change nil, or an error that is already explained.
func (l Location) explain(verb string, err error) error {
	if err == nil || fault.IsPermanent(err) {
		return err
	}
	// The system's own message may have the temporary name.
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	explained := fault.Permanent("cannot %s %q: %w", verb, l, err)
	_, refused := errors.AsType[*sftp.StatusError](err)
	switch {
	case l.Machine == "" || errors.Is(err, fs.ErrNotExist):
		return explained
	case errors.Is(err, fs.ErrPermission):
		return explained.Try("add --sudo to act as root in the guest")
	case refused: // SFTP gives no reason for most failures
		return explained.Try("check that the guest's disk is not full or read-only")
	}
	return explained.Try("check that the guest is running, and run the command again")
}
