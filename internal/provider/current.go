package provider

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-vm/drover/internal/record"
)

// CurrentMachine returns the machine that exists now under m's name. During a rolling replacement, the record already lists
// the new machine while the old one still runs: the result is then the old one. Otherwise it is m.
func CurrentMachine(ctx context.Context, inspector Inspector, m *record.Machine) (*record.Machine, error) {
	if m.Replaces == nil {
		return m, nil
	}
	state, err := inspector.Inspect(ctx, m.Replaces)
	if err != nil || state.Power == Absent {
		return m, err
	}
	return m.Replaces, nil
}

// CurrentRecord returns a copy of a record in which each machine is its CurrentMachine. A nil record stays nil.
func CurrentRecord(ctx context.Context, inspector Inspector, rec *record.Record) (*record.Record, error) {
	if rec == nil {
		return nil, nil
	}
	current := *rec
	current.Machines = slices.Clone(rec.Machines)
	for i := range rec.Machines {
		m, err := CurrentMachine(ctx, inspector, &rec.Machines[i])
		if err != nil && !errors.Is(err, ErrOutOfReach) { // A survey then reports the machine as Unknown.
			return nil, err
		}
		current.Machines[i] = *m
	}
	return &current, nil
}
