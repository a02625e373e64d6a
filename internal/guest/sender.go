package guest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/tree"
	"github.com/drover-vm/drover/templates"
)

// filesAtOnce hides the round trips that each file needs.
const filesAtOnce = 8

// sender carries out one Transfer.
type sender struct {
	*rootFiles
	Transfer
	// owner is Owner if that exists, and otherwise empty. id has its numbers.
	owner string
	id    ownerID
	// prefix starts the names of the temporary files.
	prefix string
	count  func(bytes int64)
	// manifests has the name of each manifest that the guest had before the transfers.
	manifests map[string]bool

	// has is the guest's manifest. resumed is true if it includes the progress of an interrupted transfer.
	has     manifest
	resumed bool
	// The work: entries to delete, folders to set up, files and links to write, and files whose mode or owner changes.
	obsolete                 []string
	folders, writes, touches []tree.Entry

	// mu guards has and progress while files are written.
	mu       sync.Mutex
	progress io.Writer
}

func (s *sender) pathOf(name string) string { return path.Join(s.Target, name) }

// wanted returns the manifest's line for an entry that has been sent.
func (s *sender) wanted(e tree.Entry) sentEntry {
	want := sentEntry{State: sent, Mode: e.Mode, Content: e.SHA256 + e.Link, Size: e.Size, Modified: e.Modified.Unix(), Owner: s.owner}
	if e.Path == "." && !e.Mode.IsDir() {
		want.Mode = modeOf(s.Mode)
	}
	if s.owner != s.Owner && e.Mode.IsRegular() { // The file must not be setuid root while it waits for its owner.
		want.Mode = want.Mode.Perm()
	}
	return want
}

// compare reads the manifest, and lists the work.
func (s *sender) compare() error {
	if err := s.loadManifest(); err != nil {
		return err
	}
	maps.DeleteFunc(s.has, func(name string, _ sentEntry) bool { return s.isExcepted(name) })
	stays := map[string]bool{}
	for _, e := range s.Tree.Entries {
		want, has := s.wanted(e), s.has[e.Path]
		stays[e.Path] = has.Mode.IsDir() == e.Mode.IsDir()
		switch {
		case s.isExcepted(e.Path), has.State == found && e.Mode.IsDir():
		case e.Mode.IsDir():
			if has.State != sent || has.Mode != want.Mode || has.Owner != want.Owner {
				s.folders = append(s.folders, e)
			}
		case has.State != sent || has.Content != want.Content || has.Mode.Type() != want.Mode.Type():
			s.writes = append(s.writes, e)
		case e.Mode.IsRegular() && (has.Mode != want.Mode || has.Owner != want.Owner):
			s.touches = append(s.touches, e)
		}
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(s.has))) { // A folder comes after what is in it.
		if !stays[name] && name != "." {
			s.obsolete = append(s.obsolete, name)
		}
	}
	if _, listed := s.has["."]; listed && !stays["."] {
		s.obsolete = append(s.obsolete, ".")
	}
	return nil
}

func (s *sender) isExcepted(name string) bool {
	return slices.ContainsFunc(s.Except, func(other string) bool { return isWithin(s.pathOf(name), other) })
}

func (s *sender) loadManifest() error {
	s.has = manifest{}
	if _, err := s.Lstat(s.Target); err != nil { // If someone has deleted the target, everything is sent again.
		return about(s.Target, ignoreNotExist(err))
	}
	stored, err := s.read(s.manifestPath(s.Target))
	if err != nil {
		return err
	}
	progress, err := s.read(progressPath(s.Target))
	s.has.add(stored + progress)
	s.resumed = progress != ""
	return err
}

func (s *sender) hasWork() bool {
	return s.resumed || len(s.obsolete)+len(s.folders)+len(s.writes)+len(s.touches) > 0
}

func (s *sender) bytes() (total int64) {
	for _, e := range s.writes {
		total += e.Size
	}
	return total
}

// temporary returns the name under which the i-th file is written. It is in the same folder, so that a rename can complete the file.
func (s *sender) temporary(i int) string {
	return path.Join(path.Dir(s.pathOf(s.writes[i].Path)), s.prefix+strconv.Itoa(i))
}

func (s *sender) temporaries() (names []string) {
	for i := range s.writes {
		names = append(names, s.temporary(i))
	}
	return names
}

func (s *sender) saveManifest() error {
	if err := s.put(s.manifestPath(s.Target), s.has.String(), 0o600); err != nil {
		return err
	}
	return ignoreNotExist(s.Remove(progressPath(s.Target)))
}

func (s *sender) send() error {
	// The manifest first says which entries are about to change. Otherwise it would be wrong after an interruption.
	for _, name := range s.obsolete {
		s.markSending(name)
	}
	for _, e := range s.writes {
		s.markSending(e.Path)
	}
	for _, e := range s.touches {
		touched := s.has[e.Path]
		touched.Owner = ownerToSet
		s.has[e.Path] = touched
	}
	for _, step := range []func() error{s.forgetOverlaps, s.saveManifest, s.removeObsolete, s.setUpFolders, s.writeAll, s.giveHomeFolders} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// forgetOverlaps removes what this transfer overwrites from the manifests of other targets: a folder above it, or a target inside it.
func (s *sender) forgetOverlaps() error {
	for folder := path.Dir(s.Target); folder != "/"; folder = path.Dir(folder) {
		if !s.manifests[manifestName(folder)] {
			continue
		}
		stored, err := s.read(s.manifestPath(folder))
		if err != nil {
			return err
		}
		above := manifest{}
		above.add(stored)
		maps.DeleteFunc(above, func(name string, _ sentEntry) bool { return isWithin(path.Join(folder, name), s.Target) })
		if err := s.put(s.manifestPath(folder), above.String(), 0o600); err != nil {
			return err
		}
	}
	for _, e := range s.writes {
		for name := e.Path; name != "."; name = path.Dir(name) {
			if inside := s.pathOf(name); s.manifests[manifestName(inside)] {
				if err := ignoreNotExist(s.Remove(s.manifestPath(inside))); err != nil {
					return err
				}
				delete(s.manifests, manifestName(inside))
			}
		}
	}
	return nil
}

func (s *sender) markSending(name string) {
	if e, listed := s.has[name]; listed && e.State == sent {
		e.State = sending
		s.has[name] = e
	}
}

func (s *sender) removeObsolete() error {
	for _, name := range s.obsolete {
		was := s.has[name]
		delete(s.has, name)
		switch info, err := s.Lstat(s.pathOf(name)); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return about(s.pathOf(name), err)
		case was.State == found || info.Mode().Type() != was.Mode.Type():
		case info.IsDir():
			_ = s.RemoveDirectory(s.pathOf(name)) // It stays if the guest has put files in it.
		case !info.Mode().IsRegular() || info.Size() == was.Size && info.ModTime().Unix() == was.Modified:
			if err := s.Remove(s.pathOf(name)); err != nil {
				return about(s.pathOf(name), err)
			}
		}
	}
	return nil
}

func (s *sender) setUpFolders() error {
	// The manifest lists the new folders before they exist, so that a retry does not take them for the guest's own.
	for _, e := range s.folders {
		if s.has[e.Path].Mode.IsDir() {
			s.markSending(e.Path)
			continue
		}
		s.has[e.Path] = sentEntry{State: sending, Mode: e.Mode}
		if info, err := s.Stat(s.pathOf(e.Path)); err == nil && info.IsDir() {
			s.has[e.Path] = sentEntry{State: found, Mode: fs.ModeDir}
		} else if err := ignoreNotExist(err); err != nil {
			return about(s.pathOf(e.Path), err)
		}
	}
	if err := s.makeFolder(path.Dir(s.Target)); err != nil || len(s.folders) == 0 {
		return err
	}
	if err := s.saveManifest(); err != nil {
		return err
	}
	for _, e := range s.folders {
		if s.has[e.Path].State == found {
			continue
		}
		err := s.Mkdir(s.pathOf(e.Path))
		if info, statErr := s.Lstat(s.pathOf(e.Path)); statErr == nil && info.IsDir() {
			err = s.setAttributes(s.pathOf(e.Path), s.wanted(e), s.has[e.Path].Owner)
		}
		if err != nil {
			return about(s.pathOf(e.Path), err)
		}
		s.has[e.Path] = s.wanted(e)
	}
	return nil
}

// setAttributes sets the owner and then the mode, because chown clears the setuid bit.
func (s *sender) setAttributes(name string, want sentEntry, formerOwner string) error {
	if s.owner != "" || formerOwner != "" {
		if err := s.Chown(name, s.id.user, s.id.group); err != nil {
			return err
		}
	}
	return s.Chmod(name, want.Mode)
}

func (s *sender) writeAll() error {
	progress, err := s.create(progressPath(s.Target))
	if err != nil {
		return about(progressPath(s.Target), err)
	}
	defer progress.Close()
	s.progress = progress
	for _, e := range s.touches {
		was, want := s.has[e.Path], s.wanted(e)
		want.Modified = was.Modified
		// The guest may have deleted the file, or put a link in its place.
		if info, err := s.Lstat(s.pathOf(e.Path)); err == nil && info.Mode().IsRegular() {
			if err := s.setAttributes(s.pathOf(e.Path), want, was.Owner); err != nil {
				return about(s.pathOf(e.Path), err)
			}
		}
		if err := s.note(e.Path, want); err != nil {
			return err
		}
	}
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(filesAtOnce)
	for i := 0; i < len(s.writes) && failed.Err() == nil; i++ {
		group.Go(func() error { return about(s.pathOf(s.writes[i].Path), s.write(s.writes[i], s.temporary(i))) })
	}
	return group.Wait()
}

func (s *sender) write(e tree.Entry, temporary string) (err error) {
	if e.Mode.IsRegular() {
		err = s.upload(e, temporary)
	} else {
		err = s.Symlink(e.Link, temporary)
	}
	if err == nil {
		err = s.PosixRename(temporary, s.pathOf(e.Path))
	}
	if err != nil {
		return err
	}
	return s.note(e.Path, s.wanted(e))
}

func (s *sender) note(name string, e sentEntry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.has[name] = e
	_, err := io.WriteString(s.progress, e.line(name))
	return err
}

func (s *sender) upload(e tree.Entry, temporary string) error {
	source, err := s.Tree.Open(e)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := s.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if errors.Is(err, fs.ErrNotExist) { // The guest has deleted the folder.
		s.mu.Lock()
		file, err = s.create(temporary)
		s.mu.Unlock()
	}
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := file.ReadFromWithConcurrency(io.TeeReader(source, io.MultiWriter(hash, counter(s.count))), int(min(e.Size>>17+1, 16))); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != e.SHA256 {
		return fault.Permanent("the local file for %s has changed since the run began", s.pathOf(e.Path)).Try("run the same command again")
	}
	if err := s.setAttributes(temporary, s.wanted(e), ""); err != nil {
		return err
	}
	return s.Chtimes(temporary, e.Modified, e.Modified)
}

// counter is a writer that only reports how many bytes it gets.
type counter func(bytes int64)

func (c counter) Write(p []byte) (int, error) {
	c(int64(len(p)))
	return len(p), nil
}

func (s *sender) giveHomeFolders() error {
	for _, folder := range templates.HomeFolders(s.Target, s.owner) {
		if info, err := s.Lstat(folder); err == nil && info.IsDir() {
			if err := s.Chown(folder, s.id.user, s.id.group); err != nil {
				return about(folder, err)
			}
		}
	}
	return nil
}
