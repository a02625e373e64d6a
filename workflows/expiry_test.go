package workflows_test

import (
	"errors"
	"testing"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/workflows"
)

const week = 7 * 24 * time.Hour

// expire runs the timer of a stack with a week to live. If the timer continues as a new run, it returns the time that run waits for.
func (s *scene) expire(delay time.Duration) (next time.Time, err error) {
	s.changes = []plan.Change{{Action: plan.Remove, Kind: plan.Machine, Name: "a"}}
	s.env.ExecuteWorkflow(workflows.ExpiryName, activities.Expiry{
		Workflow: "s@local", At: s.env.Now().Add(week), Delay: delay, Down: activities.Request{Expired: "id", Stack: &spec.Stack{Name: "s"}},
	})
	again, ok := errors.AsType[*workflow.ContinueAsNewError](s.env.GetWorkflowError())
	if !ok {
		return time.Time{}, s.env.GetWorkflowError()
	}
	var in activities.Expiry
	err = converter.GetDefaultDataConverter().FromPayloads(again.Input, &in)
	return in.At, err
}

func TestAStackIsRemovedWhenItsTTLRunsOut(t *testing.T) {
	s := newScene(t)
	began := s.env.Now()
	if next, err := s.expire(0); err != nil || !next.IsZero() {
		t.Fatalf("it goes on to %v, with %v", next, err)
	}
	s.wantOrder("Lock", "Remove a", "Forget")
	if waited := s.times["Lock"].Sub(began); waited < week || waited > week+time.Minute {
		t.Errorf("it was removed after %s", waited)
	}
}

func TestAnExpiryFollowsARenewalByAnotherEngine(t *testing.T) {
	s := newScene(t)
	s.outline = activities.Outline{NothingToDo: true, Expires: s.env.Now().Add(2 * week)}
	if next, err := s.expire(0); err != nil || !next.Equal(s.outline.Expires) {
		t.Errorf("it goes on to %v, with %v", next, err)
	}
	s.wantCount("Remove a", 0)
	s.wantCount("Forget", 0)
}

func TestAnExpiryThatFailsTriesAgainEverMoreSlowly(t *testing.T) {
	for last, want := range map[time.Duration]time.Duration{0: time.Minute, 4 * time.Minute: 8 * time.Minute, time.Hour: time.Hour} {
		s := newScene(t)
		s.fail = failing("Lock", permanent("locked"))
		if next, err := s.expire(last); err != nil || next.Sub(s.times["Lock"]).Round(time.Minute) != want {
			t.Errorf("after a pause of %s, it goes on to %v, with %v", last, next, err)
		}
	}
}

func TestACancelledExpiryRemovesNothing(t *testing.T) {
	s := newScene(t)
	s.env.RegisterDelayedCallback(s.env.CancelWorkflow, week-time.Second)
	if _, err := s.expire(0); !temporal.IsCanceledError(err) || len(s.calls) > 0 {
		t.Errorf("got %v, after %q", err, s.calls)
	}
}

func TestAStackThatFailsStillExpires(t *testing.T) {
	s := newScene(t, blank("a", "web"))
	s.work.HasTTL, s.fail = true, failing("EnsureDomain a", permanent("no"))
	s.wantFailures("a: domain: no")
	s.wantCount("RenewTTL", 2)
}
