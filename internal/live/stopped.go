package live

import (
	"context"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// StoppedOnPurpose reports whether `drover stop` has stopped the machine, and it has not run since.
func StoppedOnPurpose(ctx context.Context, driver provider.Driver, m *record.Machine, state provider.State) (bool, error) {
	if state.Progress.Stopped == "" {
		return false, nil
	}
	run, err := LastRun(ctx, driver, m, state)
	return run == state.Progress.Stopped, err
}

// LastRun returns the value for Progress.Stopped that marks a machine as stopped on purpose. It is empty unless the machine is off.
func LastRun(ctx context.Context, driver provider.Driver, m *record.Machine, state provider.State) (string, error) {
	power, ok := driver.(provider.PowerSwitch)
	if !ok || state.Power != provider.Stopped && state.Power != provider.Crashed {
		return "", nil
	}
	return power.LastRun(ctx, m)
}

// Survey is like the driver's Survey, but Progress.Stopped is set only for the machines that are still stopped on purpose.
func Survey(ctx context.Context, driver provider.Driver, query provider.Query) (*provider.Survey, error) {
	survey, err := driver.Survey(ctx, query)
	if err != nil || query.Record == nil {
		return survey, err
	}
	for _, m := range query.Record.Machines {
		seen := survey.Machines[m.UUID]
		stopped, err := StoppedOnPurpose(ctx, driver, &m, seen.State)
		if err != nil {
			return nil, err
		}
		if !stopped {
			seen.Progress.Stopped = ""
			survey.Machines[m.UUID] = seen
		}
	}
	return survey, nil
}
