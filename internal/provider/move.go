package provider

import (
	"context"

	"github.com/drover-vm/drover/internal/record"
)

// Mover is the Driver of one hypervisor, which can hand machines and images to another one of the same kind.
// All data passes through this process, so the two hypervisors never connect to each other.
type Mover interface {
	// ImageDigest reads an image, and returns a digest of what a disk on top of it would read from its file.
	// It leaves out the path of the image's own backing file, which differs between hosts.
	ImageDigest(ctx context.Context, image record.Base) (string, error)
	// CopyImage writes the image to the volume to.Volume of the target, and replaces what an earlier attempt left.
	// If the image is a layer, its copy is built on to.Parent, which exists.
	CopyImage(ctx context.Context, image record.Base, target Driver, to record.Base, report func(done, total int64)) error
	// MoveTo gives the target a machine with all its volumes, its progress and its snapshots. The target has its networks and images.
	// If the machine has arrived already, it does nothing. Otherwise it first undoes what an earlier attempt did.
	// It leaves the machine's volumes on this host, and perhaps its domain. Remove deletes them.
	MoveTo(ctx context.Context, target Driver, move Move) error
	// Arrived reports whether a move to this host has passed the point after which the copy here is the only true one.
	// Once it is true, it stays so. The machine never runs here before that, and never runs on the old host after it.
	Arrived(ctx context.Context, m *record.Machine) (bool, error)
	// EndMove is for the host that has the true copy, after the other copy has been removed. It stops a transfer that is still running,
	// and resumes the machine if the move has left it paused.
	EndMove(ctx context.Context, m *record.Machine) error
}

// Move describes the move of one machine.
type Move struct {
	// From and To are the machine as each of the two hosts knows it. They differ in their pools and bases.
	From, To Placed
	// Live allows the machine to be running or paused. Without it, MoveTo refuses a machine that is not off.
	Live bool
	// Report counts the bytes that have been sent.
	Report func(done, total int64)
}

// Placed is a machine on one host. Record is from record.Record.On, and need not list the machine.
type Placed struct {
	*record.Machine
	Record *record.Record
}

// MovePlanner is a Planner whose machines can move.
type MovePlanner interface {
	// CheckMove says what would stop the move of a machine of this host to another, whose survey is given.
	CheckMove(m *record.Machine, target *Survey) Obstacles
}

// Obstacles say why a machine cannot move.
type Obstacles struct {
	// NotLive has the reasons why it can move only while it is off, such as "it has snapshots".
	NotLive []string
	// Refusal says why it cannot move at all.
	Refusal error
}
