package provider

import (
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Details is the part of a survey that only its own provider understands, such as a cloud's flavors.
type Details interface {
	// Planner returns the provider's part of planning, which works on d.
	Planner(d *Draft) Planner
}

// Planner is a provider's own part of planning. Package plan calls it, in the order of the methods.
//
// A Planner is pure: it reads the survey, edits the Draft, and contacts nothing. It reports errors with Draft.Refuse.
// Plans for `down`, `stop` and snapshots call only RemoveMachine.
type Planner interface {
	// Begin runs the first checks, and adds to Draft.Next whatever the whole stack shares.
	Begin()
	// Network checks and completes the entry of a network, owned or borrowed.
	Network(next *record.Network)
	// NewMachine completes the entry of a machine that is to be created: at least its Domain and the names of its volumes.
	// old is the machine that it replaces, or nil.
	NewMachine(next, old *record.Machine, want spec.Machine)
	// KeepMachine updates a copy of the entry of a recorded machine, and says how the machine differs from the profile.
	// Extra disks, interfaces and autostart are left to package plan.
	KeepMachine(next *record.Machine, profile *spec.Profile) Differences
	// CanPlug reports whether a running machine can take these devices without a restart.
	CanPlug(m *record.Machine, add Additions) bool
	// CheckMachine refuses a change from old to next that would fail or lose data. If their UUIDs are equal, the machine is kept.
	CheckMachine(old, next *record.Machine, profile *spec.Profile)
	// RemoveMachine warns of what the removal of a machine leaves behind.
	RemoveMachine(old *record.Machine)
	// DescribeMachine returns the size of a new machine as a plan shows it, such as "2 CPU, 4GiB".
	DescribeMachine(next *record.Machine, size spec.Size) string
	// Finish runs when Draft.Next is complete. It must refuse a borrowed base that is not Complete, which means that it does not exist.
	Finish()
}

// Differences describe how a machine must change, in the words that a plan shows: for example "cpus: 1 -> 2".
type Differences struct {
	// Restart has the changes that need a restart, and Live those that a running machine can take.
	Restart, Live []string
	// GrowRoot has the growth of the root disk, if Devices.Plug can do that.
	GrowRoot []string
	// Refusal says why the machine cannot take these changes. It does not count if the machine is replaced.
	Refusal error
}

// FloatingIPKeeper is a Planner whose machines can have a floating IP.
type FloatingIPKeeper interface {
	// KeepsFloatingIP reports whether a replacement with that profile takes over the old machine's own floating IP.
	KeepsFloatingIP(old *record.Machine, profile *spec.Profile) bool
}

// RootSizer is a Planner that chooses the size of a root disk, if the stack file gives none.
type RootSizer interface {
	RootSize(profile *spec.Profile) int64
}

// IDRecorder is the Details of a provider with the capability AssignsIDs.
type IDRecorder interface {
	// RecordIDs adds the IDs that the survey found to a record.
	RecordIDs(rec *record.Record, survey *Survey)
}
