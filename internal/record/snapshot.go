package record

import "time"

// Snapshot is a saved state of every machine. It is listed before any machine's state is saved, and until the last is deleted.
type Snapshot struct {
	Name string `json:"name"`
	// ID tells it from an earlier or later one of the same name.
	ID       string    `json:"id"`
	Taken    time.Time `json:"taken"`
	Machines []Shape   `json:"machines"`
	Complete bool      `json:"complete,omitempty"`
}

// Shape is what a machine must still be for its saved state to fit it.
type Shape struct {
	Hostname string `json:"hostname"`
	UUID     string `json:"uuid"`
	// Hardware describes its size, disks and interfaces.
	Hardware string `json:"hardware"`
}

// Snapshot returns the snapshot with that name, or nil.
func (r *Record) Snapshot(name string) *Snapshot {
	return find(r.Snapshots, func(s Snapshot) bool { return s.Name == name })
}
