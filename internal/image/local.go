package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-vm/drover/internal/fault"
)

// timestampResolution is the coarsest timestamp resolution of any file system: FAT's 2 seconds.
const timestampResolution = 2 * time.Second

var errChanged = errors.New("the file changed while Drover was reading it: wait until it is written, and try again")

// local returns a local image. It reads a plain file in place, and unpacks a compressed one into the cache.
func (f *fetcher) local(ctx context.Context, o origin) (File, error) {
	head, err := localHead(o.path)
	if err != nil {
		return File{}, err
	}
	sum, state, err := f.localSum(ctx, o.path)
	if err != nil {
		return File{}, err
	}
	if o.want != "" && sum != o.want {
		return File{}, mismatch(sum, o.want)
	}
	if compressionOf(head) == nil {
		file, err := inspect(o.path)
		file.Edition, file.inPlace = sum.edition(), true
		return file, err
	}
	file, err := f.unpacked(ctx, o.path, sum, state)
	if o.want != "" {
		file.Edition = o.want.edition()
	}
	return file, err
}

// localEdition returns the edition of a local image, without checking that a plain file is usable.
func (f *fetcher) localEdition(ctx context.Context, o origin) (string, error) {
	head, err := localHead(o.path)
	switch {
	case err != nil:
		return "", err
	case o.want != "":
		return o.want.edition(), nil
	case compressionOf(head) != nil:
		file, err := f.local(ctx, o)
		return file.Edition, err
	}
	sum, _, err := f.localSum(ctx, o.path)
	if err != nil {
		return "", err
	}
	return sum.edition(), nil
}

// unpacked returns the cached, unpacked copy of a compressed file, and creates it if needed. sum is the file's checksum, and state
// is the file's state when that was computed.
func (f *fetcher) unpacked(ctx context.Context, path string, sum checksum, state fileState) (File, error) {
	e, err := f.lock(ctx, "file "+path)
	if err != nil {
		return File{}, err
	}
	defer e.unlock()
	if stored, ok := e.readManifest(); ok && stored.Version == string(sum) {
		return e.open(stored)
	}
	unpackErr := f.unpack(ctx, path, e.path(unpackingName))
	// A file that is being written looks damaged, so this check comes first.
	if err := state.check(path); err != nil {
		os.Remove(e.path(unpackingName))
		return File{}, err
	}
	if unpackErr != nil {
		return File{}, unpackErr
	}
	return f.publish(ctx, e, unpackingName, manifest{Version: string(sum)})
}

func localHead(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, unreadable(err)
	}
	if !info.Mode().IsRegular() {
		return nil, fault.Permanent("not a regular file").Try("name a qcow2, raw or ISO file")
	}
	head, err := readHead(path)
	if err != nil {
		return nil, unreadable(err)
	}
	return head, nil
}

func unreadable(err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return fault.Permanent("%w", err).Try("check the path, which is relative to the stack file, and that you have permission to read it")
}

// localSum returns a file's SHA-256, and the file's state when it was hashed. The result is cached, so an unchanged file is not read
// again.
func (f *fetcher) localSum(ctx context.Context, path string) (checksum, fileState, error) {
	started := time.Now()
	state, err := stateOf(path)
	if err != nil {
		return "", state, err
	}
	m := openMemo(f.env, "file "+path)
	if known, ok := m.read(fmt.Sprint(state)); ok && sha256Hex.MatchString(known) {
		return checksum(known), state, nil
	}
	sum, err := f.sumFile(ctx, path, "")
	if err != nil {
		return "", state, err
	}
	if err := state.check(path); err != nil {
		return "", state, err
	}
	// Do not cache the checksum of a file that was just written: it could be written again and keep the same timestamps.
	if started.Sub(time.Unix(0, state.changed)) > timestampResolution {
		m.write(fmt.Sprint(state), string(sum))
	}
	return sum, state, nil
}

// fileState changes with every write to a file. It includes the change time (ctime), because programs such as `cp -p` can set the
// modification time but not that one.
type fileState struct {
	// file is the device and the inode.
	file                    string
	size, modified, changed int64
}

func stateOf(path string) (fileState, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return fileState{}, unreadable(err)
	}
	return fileState{fmt.Sprint(stat.Dev, stat.Ino), stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}, nil
}

// check fails if the file is no longer in this state.
func (s fileState) check(path string) error {
	now, err := stateOf(path)
	if err == nil && now != s {
		return errChanged
	}
	return err
}
