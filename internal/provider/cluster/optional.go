package cluster

import (
	"context"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// This file passes on the optional features that concern a machine.

var _ interface {
	provider.Snapshots
	provider.Definitions
	provider.SavedLogs
	provider.SerialConsoles
	provider.PowerSwitch
} = (*cluster)(nil)

func (c *cluster) Saved(ctx context.Context, m *record.Machine) (provider.Saved, error) {
	return query(ctx, c, m, provider.Snapshots.Saved)
}

func (c *cluster) Pause(ctx context.Context, m *record.Machine) error {
	return apply(ctx, c, m, func(at placed[provider.Snapshots]) error { return at.driver.Pause(ctx, at.Machine) })
}

func (c *cluster) Resume(ctx context.Context, m *record.Machine) error {
	return apply(ctx, c, m, func(at placed[provider.Snapshots]) error { return at.driver.Resume(ctx, at.Machine) })
}

func (c *cluster) TakeSnapshot(ctx context.Context, m *record.Machine, name string) error {
	return apply(ctx, c, m, func(at placed[provider.Snapshots]) error { return at.driver.TakeSnapshot(ctx, at.Machine, name) })
}

func (c *cluster) Revert(ctx context.Context, m *record.Machine, name string) error {
	return apply(ctx, c, m, func(at placed[provider.Snapshots]) error { return at.driver.Revert(ctx, at.Machine, name) })
}

func (c *cluster) DropSnapshot(ctx context.Context, m *record.Machine, name string) error {
	return apply(ctx, c, m, func(at placed[provider.Snapshots]) error { return at.driver.DropSnapshot(ctx, at.Machine, name) })
}

func (c *cluster) Definition(ctx context.Context, m *record.Machine) (provider.File, error) {
	return query(ctx, c, m, provider.Definitions.Definition)
}

func (c *cluster) AttachConsole(ctx context.Context, m *record.Machine, session provider.ConsoleSession) error {
	return apply(ctx, c, m, func(at placed[provider.SerialConsoles]) error {
		return at.driver.AttachConsole(ctx, at.Machine, session)
	})
}

// withLogs is apply. It does nothing on a host that saves no logs.
func (c *cluster) withLogs(ctx context.Context, m *record.Machine, work func(provider.SavedLogs, *record.Machine) error) error {
	return apply(ctx, c, m, func(at placed[provider.Driver]) error {
		if logs, ok := at.driver.(provider.SavedLogs); ok {
			return work(logs, at.Machine)
		}
		return nil
	})
}

func (c *cluster) SaveLog(ctx context.Context, rec *record.Record, m *record.Machine, content []byte) error {
	return c.withLogs(ctx, m, func(logs provider.SavedLogs, m *record.Machine) error { return logs.SaveLog(ctx, rec, m, content) })
}

func (c *cluster) SavedLog(ctx context.Context, rec *record.Record, m *record.Machine) (content []byte, err error) {
	err = c.withLogs(ctx, m, func(logs provider.SavedLogs, m *record.Machine) (err error) {
		content, err = logs.SavedLog(ctx, rec, m)
		return err
	})
	return content, err
}

func (c *cluster) RemoveSavedLog(ctx context.Context, rec *record.Record, m *record.Machine) error {
	return c.withLogs(ctx, m, func(logs provider.SavedLogs, m *record.Machine) error { return logs.RemoveSavedLog(ctx, rec, m) })
}

func (c *cluster) RemoveSavedLogs(ctx context.Context, rec *record.Record) error {
	return c.onEach(ctx, func(m *member) error {
		if logs, ok := m.Driver.(provider.SavedLogs); ok {
			return logs.RemoveSavedLogs(ctx, rec)
		}
		return nil
	})
}
