// Package provider is the seam between Drover's steps and a hypervisor.
//
// Every method that changes something is safe to repeat: it finds what an earlier call left, and
// finishes it. None touches an object that the record does not name. Package providertest holds
// each provider to this.
package provider

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// Provider is one hypervisor. It is safe for concurrent use.
type Provider interface {
	Records
	Locks
	Site
	Machines
	Guests
	io.Closer
}

// Opener returns the provider for a target. It contacts nothing until the provider is used.
type Opener func(spec.Target, session.Env) (Provider, error)

// Records stores each stack's record and secret.
type Records interface {
	// List returns the record of every stack, sorted by name. One that cannot be read is listed with its Unreadable error.
	List(ctx context.Context) ([]*record.Record, error)
	// Load returns a nil record if the stack has none. For a record whose secret is gone, it returns a Secret that is Lost.
	Load(ctx context.Context, stack string) (*record.Record, record.Secret, error)
	// Save stores the secret only if the stack has none that fits the record.
	Save(ctx context.Context, rec *record.Record, secret record.Secret) error
	Forget(ctx context.Context, stack string) error
}

// ErrHeld says that a lock has another holder.
var ErrHeld = errors.New("the lock has another holder")

// Locks stores leases by name.
type Locks interface {
	// Lease returns nil if no one holds the lock.
	Lease(ctx context.Context, name string) (*record.Lease, error)
	// Hold stores the lease, unless one with another ID is there: it then returns ErrHeld. It is atomic.
	Hold(ctx context.Context, name string, lease *record.Lease) error
	// Release removes the lease with that ID, if it is there.
	Release(ctx context.Context, name, id string) error
}

// Site is what a stack's machines share.
type Site interface {
	Survey(ctx context.Context, query Query) (*Survey, error)
	// EnsureNetwork brings an owned network up, with the reservations that the record calls for.
	EnsureNetwork(ctx context.Context, rec *record.Record, network *record.Network) error
	RemoveNetwork(ctx context.Context, network *record.Network) error
	// Upload writes a volume anew, from size bytes of content.
	Upload(ctx context.Context, volume record.Volume, content io.Reader, size int64) error
	RemoveVolume(ctx context.Context, volume record.Volume) error
}

// ErrNoPowerButton says that the hypervisor cannot ask a guest to stop without cutting its power soon after. The guest must be told from the inside.
var ErrNoPowerButton = errors.New("the hypervisor cannot ask the guest to stop")

// Machines makes, changes and removes machines.
type Machines interface {
	// EnsureVolumes makes the machine's disks, and grows them while it is stopped.
	EnsureVolumes(ctx context.Context, m Machine) error
	// EnsureSeed stores what the guest reads at first boot. It keeps the seed of a machine that is already defined.
	EnsureSeed(ctx context.Context, m Machine, files []File) error
	// EnsureDomain defines the machine and sets it running. A stopped one first takes the profile's size
	// and the disks and interfaces that it lacks, and stops being Ready.
	EnsureDomain(ctx context.Context, m Machine) error
	Inspect(ctx context.Context, m *record.Machine) (State, error)
	Mark(ctx context.Context, m *record.Machine, progress record.Progress) error
	// Shutdown asks the guest to stop, and returns without waiting. It never cuts the power, and may return ErrNoPowerButton.
	Shutdown(ctx context.Context, m *record.Machine) error
	// PowerOff stops the machine without the guest's help.
	PowerOff(ctx context.Context, m *record.Machine) error
	// Remove takes away the machine and its volumes, in whatever state they are. An extra disk that m
	// does not list stays, and passes to the next incarnation that lists it.
	Remove(ctx context.Context, rec *record.Record, m *record.Machine) error
}

// Snapshots saves and restores machines with their memory. Only some providers have it.
type Snapshots interface {
	Saved(ctx context.Context, m *record.Machine) (Saved, error)
	// Pause leaves a machine that is not running as it is.
	Pause(ctx context.Context, m *record.Machine) error
	Resume(ctx context.Context, m *record.Machine) error
	// TakeSnapshot keeps a snapshot that the machine already has under that name.
	TakeSnapshot(ctx context.Context, m *record.Machine, name string) error
	// Revert leaves the machine paused, in its saved state.
	Revert(ctx context.Context, m *record.Machine, name string) error
	DropSnapshot(ctx context.Context, m *record.Machine, name string) error
}

// SecurityGroups keeps a stack's own security group. Only some providers have it.
type SecurityGroups interface {
	// EnsureSecurityGroup makes the group, and gives it the record's rules.
	EnsureSecurityGroup(ctx context.Context, group *record.SecurityGroup) error
	// Admit adds the rules that need a machine's address: those that let this process reach it, or let it reach the group's members.
	Admit(ctx context.Context, rec *record.Record, m *record.Machine) error
	RemoveSecurityGroup(ctx context.Context, group *record.SecurityGroup) error
}

// Hasher reads volumes back. Only some providers have it.
type Hasher interface {
	// SHA256 returns the checksum of a volume's file, in hex.
	SHA256(ctx context.Context, volume record.Volume) (string, error)
}

// Saved is what a machine has of snapshots.
type Saved struct {
	Names []string
	// Obstacle says why the machine can have none.
	Obstacle string
}

// Guests reaches running machines.
type Guests interface {
	// FindAddress returns the primary address that the guest has been seen with, or the zero address.
	FindAddress(ctx context.Context, m *record.Machine) (netip.Addr, error)
	// Console returns the log of the serial console.
	Console(ctx context.Context, m *record.Machine) ([]byte, error)
	Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error)
}

// Machine is all that making a machine needs.
type Machine struct {
	*record.Machine
	Record  *record.Record
	Profile *spec.Profile
	// XML is the user's fragment for the domain.
	XML string
	// Render returns the seed, for a provider that can take it only in the request that makes the machine.
	Render func() ([]File, error)
}

// SmallestDisk is the root disk's size when neither the stack file nor the image asks for more.
const SmallestDisk = 10 << 30

// RootSize is the size that the root disk is made with.
func (m Machine) RootSize() int64 {
	if m.Profile.Size.Disk > 0 {
		return m.Profile.Size.Disk
	}
	if base := m.Record.Base(m.Image); base != nil {
		return max(base.Size, SmallestDisk)
	}
	return SmallestDisk
}

// File is one file of a seed.
type File struct {
	Name    string
	Content []byte
}
