package activities_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

func (s fixture) snapshotState() plan.SnapshotState {
	snapshotState, err := live.ObserveSnapshots(s.t.Context(), s.host, s.host, s.Compile(trio))
	if err != nil {
		s.t.Fatal(err)
	}
	return snapshotState
}

// wantEach checks every machine's power, and how many snapshots it holds.
func (s fixture) wantEach(power provider.Power, parts int) {
	s.t.Helper()
	snapshotState := s.snapshotState()
	for _, m := range snapshotState.Record.Machines {
		check.Equal(s.t, m.Hostname, fmt.Sprint(snapshotState.Survey.Machines[m.UUID].Power, len(snapshotState.Saved[m.UUID].Names)), fmt.Sprint(power, parts))
	}
}

func TestAnInterruptedSaveOverASnapshotLeavesOneToRestore(t *testing.T) {
	for n, more := int32(1), true; more; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			more = false
			s := ownedBy(t, "one")
			var err error
			s.interruptAfter(n, func() { err = s.as("one", workflows.SaveName) })
			snapshotState := s.snapshotState()
			check.Equal(t, "why it cannot be restored", plan.WhyNotRestorable(snapshotState.Record.Snapshot("clean"), snapshotState), "")

			if err := s.as("one", workflows.SaveName); err != nil {
				t.Fatal(err)
			}
			check.Equal(t, "snapshots", len(s.record().Snapshots), 1)
			s.wantEach(provider.Running, 1)
			more = err != nil && !t.Failed()
		})
	}
}

func TestAFailedSaveKeepsTheOldSnapshotAndNothingOfTheNew(t *testing.T) {
	s := ownedBy(t, "one")
	old := s.record().Snapshots
	s.before("CloseSnapshot", func(context.Context) error { return errLost })
	if err := s.as("one", workflows.SaveName); err == nil {
		t.Fatal("it succeeded")
	}
	check.Equal(t, "snapshots", s.record().Snapshots, old)
	s.wantEach(provider.Running, 1)
}

func TestADeleteAlsoRemovesWhatAnInterruptedSaveLeft(t *testing.T) {
	s := ownedBy(t, "one")
	s.before("ForgetSnapshot", func(context.Context) error { return errLost })
	if err := s.as("one", workflows.SaveName); err == nil || len(s.record().Snapshots) != 2 {
		t.Fatalf("got %v, with %+v", err, s.record().Snapshots)
	}
	s.Around = nil
	if err := s.as("one", workflows.DiscardName); err != nil || len(s.record().Snapshots) > 0 {
		t.Errorf("got %v, with %+v", err, s.record().Snapshots)
	}
	s.wantEach(provider.Running, 0)
}

func TestAfterAFailedRestoreNoMachineRunsUntilTheUserDecides(t *testing.T) {
	for _, decision := range []string{workflows.RestoreName, workflows.UpName} {
		s := ownedBy(t, "one")
		s.before("Revert", func(context.Context) error { return errLost })
		if err := s.as("one", workflows.RestoreName); err == nil {
			t.Fatal("it succeeded")
		}
		s.Around, s.Options.Grace = nil, plan.DefaultGrace
		for _, workflow := range []string{workflows.UpName, workflows.StartName, workflows.StopName} {
			if err := s.as("one", workflow); !workflows.IsType(err, activities.NeedsConsent) {
				t.Errorf("%s: got %v", workflow, err)
			}
		}
		s.wantEach(provider.Paused, 1)
		if err := s.as("one", decision, plan.Consent{Action: plan.Abandon, UUID: "clean"}); err != nil {
			t.Fatal(err)
		}
		s.wantEach(provider.Running, 1)
		check.Equal(t, "the restore that is in progress", s.record().Restoring, "")
	}
}
