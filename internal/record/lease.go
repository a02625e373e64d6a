package record

import (
	"fmt"
	"time"
)

// HostLock is the name of the lock that a stack holds while it chooses its subnet and names. No stack can have this name.
const HostLock = "@host"

// Lease is a lock on a stack that all engines respect. It lasts until it expires or is released.
type Lease struct {
	// ID is a UUID that identifies the run that holds the lock.
	ID string `json:"id"`
	// Holder is the user and host that started the run.
	Holder    string `json:"holder"`
	Operation string `json:"operation"`
	// Engine and Workflow identify the run's Temporal server and workflow ID. A server never has two open runs with one workflow ID.
	Engine   string    `json:"engine"`
	Workflow string    `json:"workflow"`
	Since    time.Time `json:"since"`
	Expires  time.Time `json:"expires"`
}

// Yields reports whether next may take over the lock from l. It may if l has expired.
// It also may if both have the same engine and workflow ID, because l's run must then have ended.
func (l *Lease) Yields(next *Lease, now time.Time) bool {
	return now.After(l.Expires) || (l.Engine == next.Engine && l.Workflow == next.Workflow)
}

func (l *Lease) String() string {
	since := l.Since.UTC().Format("2006-01-02 15:04:05 UTC")
	if l.Operation == HealOperation {
		return fmt.Sprintf("a repair, started by the healer of %s at %s", l.Holder, since)
	}
	return fmt.Sprintf("`drover %s`, started by %s at %s", l.Operation, l.Holder, since)
}
