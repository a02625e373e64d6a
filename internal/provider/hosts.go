package provider

import (
	"context"
	"errors"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// This file has what a stack on several hypervisors needs. Package cluster makes one provider out of theirs.

// Stamps is a Store that can hold one of the copies of a record.
type Stamps interface {
	// Stamp returns the zero Stamp if the stack has no record.
	Stamp(ctx context.Context, stack string) (record.Stamp, error)
}

// Host is what a survey has found out about one of a stack's hypervisors.
type Host struct {
	spec.Host
	// Unreachable is set if the host did not answer. Survey is then nil.
	Unreachable error
	// Excused is true if the user has named the host with --without.
	Excused bool
	// HasRecord says that the host has a copy of the stack's record.
	HasRecord bool
	// Survey is the host's own, in which the pools have their own names.
	Survey *Survey
}

// Room is what a hypervisor can give to new machines, in bytes.
type Room struct{ Memory, FreeMemory, FreeSpace int64 }

// ErrOutOfReach is the cause of an error for a call that was not made, because its host has stopped answering.
var ErrOutOfReach = errors.New("out of reach")
