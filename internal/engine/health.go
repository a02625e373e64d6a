package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/drover-vm/drover/internal/engine/internal/database"
	"github.com/drover-vm/drover/internal/fault"
)

// minFreeSpace is enough for a new database. It is small, so that `drover down` still works on a nearly full disk and can free
// space.
const minFreeSpace = 1 << 20

// CheckWritable returns an error with the cause if the engine cannot write to the home folder.
func (h Home) CheckWritable() error {
	if err := h.checkOwner(); err != nil {
		return err
	}
	err := h.tryWriting()
	cause, _ := errors.AsType[syscall.Errno](err)
	const elsewhere = "or set DROVER_HOME to another folder"
	switch {
	case err == nil:
		return nil
	case cause == syscall.ENOSPC || cause == syscall.EDQUOT:
		return fault.Permanent("the disk that holds %s is full (%w)", h, cause).Try("free some space there, %s", elsewhere)
	case cause == syscall.EROFS:
		return fault.Permanent("%s is on a read-only file system", h).Try("remount it read-write, %s", elsewhere)
	case errors.Is(err, fs.ErrPermission):
		return fault.Permanent("%s is read-only: %w", h, err).Try("give yourself write permission on everything in it, %s", elsewhere)
	}
	return fault.Permanent("write in %s: %w", h, err).Try("repair that folder, %s", elsewhere)
}

// tryWriting writes a real file. Checking the free space is not enough, because it ignores quotas and blocks that are reserved
// for root.
func (h Home) tryWriting() error {
	dir := h.control()
	if err := dir.Make(); err != nil {
		return err
	}
	db := dir.Database()
	for _, path := range []string{string(h), h.EnvDir(), filepath.Dir(db), db, db + "-wal", db + "-shm"} {
		const writable = 2 // W_OK
		if err := syscall.Access(path, writable); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return &fs.PathError{Op: "write", Path: path, Err: err}
		}
	}
	file, err := os.CreateTemp(string(dir), ".new-*")
	if err != nil {
		return err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = file.Write(make([]byte, minFreeSpace))
	}
	return errors.Join(err, file.Close())
}

// CheckDatabase reads the whole of the embedded engine's database, and fails if it is damaged. It repairs nothing.
func (h Home) CheckDatabase(ctx context.Context) error {
	db := database.File(h.control().Database())
	if !db.Exists() {
		return nil
	}
	var err error
	remedy := "run `drover engine stop`. The next command"
	if !h.Running() {
		_, err = db.Probe(ctx)
		remedy = "the next command"
	}
	if err == nil {
		err = db.Verify(ctx)
	}
	if errors.Is(err, database.ErrDamaged) {
		return fault.Permanent("%s: %w", db, err).
			Try("%s that needs the engine, such as `drover up`, sets the file aside and starts a new one. Your stacks are not affected", remedy)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", db, err)
	}
	return nil
}

// Notices returns what the user should be told about the embedded engine. It returns each notice once.
func (c *Connection) Notices() (notices []string) {
	if c.Shared {
		return nil
	}
	if kept := c.Home.control().TakeSetAside(); kept != "" {
		notices = append(notices, "the engine's database was damaged, and has been replaced with a new one. Your stacks are not affected. If an older Drover set a stack's ttl, run `drover up` to restart its timer. The old file is now "+kept)
	}
	if c.tooOld {
		c.tooOld = false
		notices = append(notices, "an older Drover is still using the engine, which may refuse this command. Try again when the other command has ended")
	}
	return notices
}
