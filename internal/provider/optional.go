package provider

// This file has the features that only some drivers have. Callers find them with a type assertion on the Driver.

import (
	"context"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// Snapshots saves and restores machines together with their memory.
type Snapshots interface {
	Saved(ctx context.Context, m *record.Machine) (Saved, error)
	// Pause does nothing to a machine that is not running.
	Pause(ctx context.Context, m *record.Machine) error
	Resume(ctx context.Context, m *record.Machine) error
	// TakeSnapshot does nothing if the machine already has a snapshot with that name.
	TakeSnapshot(ctx context.Context, m *record.Machine, name string) error
	// Revert leaves the machine paused, in its saved state.
	Revert(ctx context.Context, m *record.Machine, name string) error
	DropSnapshot(ctx context.Context, m *record.Machine, name string) error
}

// Saved lists a machine's snapshots.
type Saved struct {
	Names []string
	// Unsupported says why the machine cannot have snapshots, or is nil. It may have a remedy.
	Unsupported error
}

// SnapshotsOf returns the driver's Snapshots, or an error for the user if it has none.
func SnapshotsOf(d Driver) (Snapshots, error) {
	if snapshots, ok := d.(Snapshots); ok {
		return snapshots, nil
	}
	return nil, fault.Permanent("snapshot: only libvirt can save machines with their memory")
}

// Pools prepares storage pools. A pool belongs to no stack, so nothing removes it.
type Pools interface {
	// EnsurePool starts a pool, and first creates it if it is the default pool and does not exist. rec may be nil.
	// If rec has volumes in the pool and the pool turns out to have none of them, EnsurePool fails and leaves it stopped.
	EnsurePool(ctx context.Context, name string, rec *record.Record) error
}

// SecurityGroups manages a stack's own security group.
type SecurityGroups interface {
	// EnsureSecurityGroup creates the group, and gives it the record's rules.
	EnsureSecurityGroup(ctx context.Context, group *record.SecurityGroup) error
	// Admit adds the rules that let this process connect to a machine of the group. It does nothing for any other machine.
	Admit(ctx context.Context, rec *record.Record, m *record.Machine) error
	RemoveSecurityGroup(ctx context.Context, group *record.SecurityGroup) error
}

// Hasher computes the checksum of an uploaded image.
type Hasher interface {
	// SHA256 returns the checksum of a volume's file, in hex.
	SHA256(ctx context.Context, volume record.Volume) (string, error)
}

// ImageUsers finds what depends on an image, whoever owns that.
type ImageUsers interface {
	// UsersOf lists, for each of the volumes, the volumes that are built on it and the machines that read it.
	UsersOf(ctx context.Context, volumes []record.Volume) (map[record.Volume][]ImageUser, error)
}

// ImageUser is either a volume or a domain.
type ImageUser struct {
	Volume record.Volume
	Domain string
}

// Importer lets `drover import` take over the objects that another tool created.
type Importer interface {
	// ListResources describes every object, whoever owns it.
	ListResources(ctx context.Context) (*Resources, error)
}
