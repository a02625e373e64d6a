package provider

import (
	"context"
	"slices"

	"github.com/drover-vm/drover/internal/record"
)

// Incumbent returns the incarnation that stands in a machine's place: its Former while that exists, else itself.
func Incumbent(ctx context.Context, p Machines, m *record.Machine) (*record.Machine, error) {
	if m.Former == nil {
		return m, nil
	}
	state, err := p.Inspect(ctx, m.Former)
	if err != nil || state.Power == Absent {
		return m, err
	}
	return m.Former, nil
}

// Standing returns a copy of a record that lists each machine's Incumbent. A nil record stays nil.
func Standing(ctx context.Context, p Machines, rec *record.Record) (*record.Record, error) {
	if rec == nil {
		return nil, nil
	}
	standing := *rec
	standing.Machines = slices.Clone(rec.Machines)
	for i := range rec.Machines {
		m, err := Incumbent(ctx, p, &rec.Machines[i])
		if err != nil {
			return nil, err
		}
		standing.Machines[i] = *m
	}
	return &standing, nil
}
