package activities_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/workflows"
)

var errLost = temporal.NewNonRetryableApplicationError("the engine is lost", "Lost", nil)

// interruptAfter lets a run execute its first n activities. All later ones fail, as if the engine and all its data were lost.
func (s fixture) interruptAfter(n int32, run func()) {
	var begun atomic.Int32
	s.Around = func(_ context.Context, attempt func() error) error {
		if begun.Add(1) > n {
			return errLost
		}
		return attempt()
	}
	run()
	s.Around = nil
	if lease, _ := s.host.Lease(s.t.Context(), "shop"); lease != nil {
		_ = s.host.Release(s.t.Context(), "shop", lease.ID)
	}
}

// abandon interrupts a workflow after n activities, and reports whether it had more to do.
func (s fixture) abandon(workflow string, n int32) bool {
	var err error
	s.interruptAfter(n, func() { _, err = s.Run(workflow, s.Compile(shop), s.removals()...) })
	return err != nil
}

func (s fixture) consentAfter(abandoned string) []plan.Consent {
	if abandoned == workflows.DownName {
		return s.consent(plan.Create)
	}
	return nil
}

func TestARunAbandonedAfterAnyStepIsFinishedOrUndoneByAnother(t *testing.T) {
	undisturbed := newFixture(t)
	undisturbed.must(workflows.UpName)
	want := map[string][]string{workflows.UpName: undisturbed.host.Objects(), workflows.DownName: nil}

	for abandoned := range want {
		for next := range want {
			for n, more := int32(1), true; more; n++ {
				t.Run(fmt.Sprintf("%s after %d steps of %s", next, n, abandoned), func(t *testing.T) {
					more = false
					s := newFixture(t)
					if abandoned == workflows.DownName {
						s.must(workflows.UpName)
					}
					more = s.abandon(abandoned, n)
					// `up` needs consent to create blank disks for those that an interrupted `down` deleted.
					if _, err := s.Run(next, s.Compile(shop), append(s.removals(), s.consentAfter(abandoned)...)...); err != nil {
						t.Fatal(err)
					}
					s.wantObjects(want[next])
					if changes := s.must(next).Changes; len(changes) > 0 {
						t.Errorf("a further run has changes: %+v", changes)
					}
				})
			}
		}
	}
}
