package engine

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/drover-vm/drover/internal/fault"
)

// renewalGrace is how long an expired stack is kept after a command failed to renew it. It gives the user time to fix the
// problem and retry.
const renewalGrace = 10 * time.Minute

// Renewal tells the embedded engine that a command is about to renew a stack's ttl. The command announces this before it starts
// the engine. Otherwise the engine's timer would remove an expired stack before the command could renew it.
type Renewal struct{ lock *flock.Flock }

func (h Home) renewalFile(workflowID string) string {
	return filepath.Join(string(h), "renewals", fileName(workflowID))
}

// AnnounceRenewal stops the stack from expiring until End is called or this process exits.
func (h Home) AnnounceRenewal(workflowID string) (*Renewal, error) {
	path := h.renewalFile(workflowID)
	if err := h.checkOwner(); err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
		return nil, fault.Permanent("write to Drover's folder: %w", err).Try("free some space there, or set DROVER_HOME to a folder that you can write")
	}
	r := &Renewal{lock: flock.New(path)}
	return r, r.lock.RLock()
}

// End ends the announcement. That takes effect at once if the ttl was renewed, and otherwise after renewalGrace. r may be nil.
func (r *Renewal) End(renewed bool) {
	if r == nil {
		return
	}
	// Errors are harmless here: either the file is already gone, or the stack is kept for a few more minutes.
	if renewed {
		_ = os.Remove(r.lock.Path())
	} else {
		_ = os.Chtimes(r.lock.Path(), time.Now(), time.Now())
	}
	r.lock.Close()
}

// RenewalPending reports whether a renewal of the stack is announced.
func (h Home) RenewalPending(workflowID string) bool {
	path := h.renewalFile(workflowID)
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	if time.Since(info.ModTime()).Abs() < renewalGrace {
		return true
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryLock()
	return err == nil && !free
}
