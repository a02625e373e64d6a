package control

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// ErrClaimed means that another engine runs in the folder.
var ErrClaimed = errors.New("another engine is already running")

// Claim is the lock that an engine holds until it exits. It is a POSIX record lock, because the kernel reports the pid of such a
// lock's holder, so there is no pid file that could be stale. A process loses such a lock when it closes any descriptor of the
// file, so the engine's own process must never call Owner.
type Claim struct{ file *os.File }

// Claim takes the engine's lock, or returns ErrClaimed.
func (d Dir) Claim() (*Claim, error) {
	file, err := os.OpenFile(d.path("engine.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK})
	if err == nil {
		return &Claim{file}, nil
	}
	file.Close()
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
		return nil, fmt.Errorf("%w in %s", ErrClaimed, d)
	}
	return nil, fmt.Errorf("lock %s: %w", file.Name(), err)
}

// Lost reports whether the lock file was deleted or replaced, as happens when the home is removed.
func (c *Claim) Lost() bool {
	held, err := c.file.Stat()
	if err != nil {
		return true
	}
	named, err := os.Stat(c.file.Name())
	return errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(held, named)
}

// Release drops the lock.
func (c *Claim) Release() { c.file.Close() }

// Owner reports whether an engine holds the lock, and returns its pid. The pid is 0 if the engine is in another PID namespace.
func (d Dir) Owner() (pid int, running bool, err error) {
	file, err := os.Open(d.path("engine.lock"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, err
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_RDLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil {
		return 0, false, fmt.Errorf("test the lock %s: %w", file.Name(), err)
	}
	return int(lock.Pid), lock.Type != syscall.F_UNLCK, nil
}

// UsersLock returns the lock that every connection holds in shared mode. A process that stops an idle engine holds it in
// exclusive mode, so no command can connect to an engine that is about to exit.
func (d Dir) UsersLock() *flock.Flock { return flock.New(d.path("users.lock")) }

// StartLock returns the lock that a command holds while it starts the engine.
func (d Dir) StartLock() *flock.Flock { return flock.New(d.path("start.lock")) }

// MarkUsed records that the engine is in use now. It ignores errors: at worst, an idle engine exits sooner.
func (d Dir) MarkUsed() { _ = os.Chtimes(d.path("users.lock"), time.Time{}, time.Now()) }

// LastUsed returns the time of the last MarkUsed, or the zero time.
func (d Dir) LastUsed() time.Time {
	info, err := os.Stat(d.path("users.lock"))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
