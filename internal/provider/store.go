package provider

import (
	"context"
	"errors"

	"github.com/drover-vm/drover/internal/record"
)

// Store holds the state that other tools keep in a state file.
type Store interface {
	Records
	Cache
	Locks
}

// Records stores each stack's record and secret key.
type Records interface {
	// List returns the record of every stack, sorted by name. A record that cannot be read is listed with its Unreadable error.
	// Of a stack on several hosts, it returns only what is on this one: see record.Record.Local. It leaves out the stacks that except names.
	List(ctx context.Context, except ...string) ([]*record.Record, error)
	// Load returns a nil record if the stack does not exist. If only the secret key is missing, the Secret is Lost.
	Load(ctx context.Context, stack string) (*record.Record, record.Secret, error)
	// Save stores the record. It stores the secret key too, unless the stack already has one that matches the record.
	Save(ctx context.Context, rec *record.Record, secret record.Secret) error
	// Forget deletes the record and the secret key.
	Forget(ctx context.Context, stack string) error
	// KeyLost returns the error for work that needs the secret key, after Load could not read it.
	KeyLost(rec *record.Record) error
}

// Cache stores the entries of the image cache. Change an entry only with record.HostLock, unless no other run can use it yet.
type Cache interface {
	// CachedImages returns every entry, in any order. An entry that cannot be read is listed with its Unreadable error.
	CachedImages(ctx context.Context) ([]*record.CachedImage, error)
	SaveCachedImage(ctx context.Context, image *record.CachedImage) error
	// ForgetCachedImage deletes the entry, and not the volume.
	ForgetCachedImage(ctx context.Context, volume record.Volume) error
}

// ErrHeld says that a lock has another holder.
var ErrHeld = errors.New("the lock has another holder")

// Locks stores leases by name. Package locks takes and renews them.
type Locks interface {
	// Lease returns nil if no one holds the lock.
	Lease(ctx context.Context, name string) (*record.Lease, error)
	// Hold stores the lease atomically. It returns ErrHeld if the lock has a lease with another ID.
	Hold(ctx context.Context, name string, lease *record.Lease) error
	// Release removes the lease with that ID, if it exists.
	Release(ctx context.Context, name, id string) error
}
