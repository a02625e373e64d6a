//go:build lab

package libvirt

import (
	"context"
	"testing"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

func TestASavedLogSurvivesEachRetry(t *testing.T) {
	l := openLab(t)
	failed, healthy := l.greeters()
	s := &live.Stack{Provider: l.libvirt.parts(), Record: failed.Record}
	l.Must(l.Mark(t.Context(), failed.Machine, record.Progress{Failed: "a module failed"}))
	saveAndRead := func(m *record.Machine) string {
		l.Twice(func(ctx context.Context) error { return s.SavePrevious(ctx, m) })
		if previous := check.Must(s.Previous(t.Context(), m))(t); previous != nil {
			return string(previous.Console)
		}
		return "none"
	}

	l.Must(l.libvirt.SaveLog(t.Context(), s.Record, failed.Machine, []byte(`{"version":1,"uuid":"`)))
	check.Equal(t, "after an interrupted save", saveAndRead(failed.Machine), "hello\n")
	l.virsh("vol-delete", "--pool", failed.Pool, failed.Console)
	check.Equal(t, "after an interrupted removal", saveAndRead(failed.Machine), "hello\n")
	l.Must(l.Remove(t.Context(), s.Record, failed.Machine))
	check.Equal(t, "after the removal", saveAndRead(failed.Machine), "hello\n")
	check.Equal(t, "a healthy machine's", saveAndRead(healthy.Machine), "none")

	l.Must(l.libvirt.RemoveSavedLogs(t.Context(), &record.Record{Stack: s.Record.Stack, ID: "another stack's"}))
	check.Equal(t, "after another stack's removal", saveAndRead(failed.Machine), "hello\n")
	l.Twice(func(ctx context.Context) error { return l.libvirt.RemoveSavedLogs(ctx, s.Record) })
	check.Equal(t, "after the stack's removal", saveAndRead(failed.Machine), "none")
}
