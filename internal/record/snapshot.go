package record

import (
	"cmp"
	"time"
)

// Snapshot is a saved state of every machine.
// It is added to the record before any machine is saved, and removed only after every machine's part is deleted.
//
// A name can be listed twice.
// Saving over an existing snapshot adds an incomplete entry, and the old snapshot is deleted only after the new one is complete.
type Snapshot struct {
	Name string `json:"name"`
	// ID distinguishes this snapshot from an earlier or later one of the same name.
	ID       string    `json:"id"`
	Taken    time.Time `json:"taken"`
	Machines []Shape   `json:"machines"`
	Complete bool      `json:"complete,omitempty"`
	// Alternate selects the second of the name's two tags, so that an old and a new snapshot can exist together. See Tag.
	Alternate bool `json:"alternate,omitempty" since:"2"`
}

// Tag is the name under which each machine stores its part of the snapshot. A snapshot's name cannot start with "_".
// libvirt 10.9 and later put the tag in the ID of a QEMU job, which allows only letters, digits, "-", "." and "_".
func (s Snapshot) Tag() string {
	if s.Alternate {
		return "_" + s.Name
	}
	return s.Name
}

// Shape is a machine's identity and hardware. A snapshot can be restored only while they are unchanged.
type Shape struct {
	Hostname string `json:"hostname"`
	UUID     string `json:"uuid"`
	// Hardware describes its size, disks and interfaces.
	Hardware string `json:"hardware"`
}

// Snapshot returns the complete snapshot with that name, or else an incomplete one, or nil.
func (r *Record) Snapshot(name string) *Snapshot {
	complete := find(r.Snapshots, func(s Snapshot) bool { return s.Name == name && s.Complete })
	return cmp.Or(complete, r.IncompleteSnapshot(name))
}

// IncompleteSnapshot returns the snapshot with that name that is being saved or deleted, or nil.
func (r *Record) IncompleteSnapshot(name string) *Snapshot {
	return find(r.Snapshots, func(s Snapshot) bool { return s.Name == name && !s.Complete })
}
