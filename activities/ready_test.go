package activities_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/harness"
	"github.com/drover-vm/drover/workflows"
)

// losesMarks fails the first few calls that would mark a machine as ready.
type losesMarks struct {
	*memory.Provider
	left atomic.Int32
}

func (d *losesMarks) Mark(ctx context.Context, m *record.Machine, progress record.Progress) error {
	if progress.Ready && d.left.Add(-1) >= 0 {
		return errors.New("the connection was lost")
	}
	return d.Provider.Mark(ctx, m, progress)
}

func TestMarkReadyRunsOnlyIfTheDomainStepCouldNotMark(t *testing.T) {
	for _, lost := range []int32{0, 1} {
		s := newFixture(t)
		driver := &losesMarks{Provider: s.host}
		driver.left.Store(lost)
		dir := s.Dir
		s.Harness = harness.New(t, withDriver(s.host, driver))
		s.Dir = dir
		var steps atomic.Int32
		s.before("MarkReady", func(context.Context) error {
			steps.Add(1)
			return nil
		})
		s.must(workflows.UpName)
		check.Equal(t, "separate steps", steps.Load(), lost)
		for _, m := range s.record().Machines {
			state, err := s.host.Inspect(t.Context(), &m)
			check.NoError(t, err)
			check.Equal(t, m.Hostname+" is ready", state.Progress.Ready, true)
		}
	}
}
