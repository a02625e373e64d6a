package provider

// This file has the optional features that help to find out why a machine failed. Callers find them with a type assertion on the Driver.

import (
	"context"

	"github.com/drover-vm/drover/internal/record"
)

// Definitions reads how the hypervisor has defined a machine.
type Definitions interface {
	// Definition returns the definition in the provider's own format, without the fields that are meant to hold secrets.
	// The zero File means that the machine is not defined.
	Definition(ctx context.Context, m *record.Machine) (File, error)
}

// SavedLogs stores at most one log for each hostname of a stack. Removing a machine does not remove its saved log.
type SavedLogs interface {
	// SaveLog replaces the log of m's hostname. After an interruption, the log may be missing or incomplete.
	SaveLog(ctx context.Context, rec *record.Record, m *record.Machine, content []byte) error
	// SavedLog returns nothing if m's hostname has no log.
	SavedLog(ctx context.Context, rec *record.Record, m *record.Machine) ([]byte, error)
	RemoveSavedLog(ctx context.Context, rec *record.Record, m *record.Machine) error
	// RemoveSavedLogs removes all of the stack's logs, also those of hostnames that the record no longer lists.
	RemoveSavedLogs(ctx context.Context, rec *record.Record) error
}
