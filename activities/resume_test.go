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

// cutOff lets a run get as far as its nth activity. No later one does anything, as if the engine and all its data were lost.
func (s site) cutOff(n int32, run func()) {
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

// abandon cuts a workflow off, and reports whether it had more to do.
func (s site) abandon(workflow string, n int32) bool {
	var err error
	s.cutOff(n, func() { _, err = s.Run(workflow, s.Compile(shop), s.removals()...) })
	return err != nil
}

func (s site) consentAfter(abandoned string) []plan.Consent {
	if abandoned == workflows.DownName {
		return s.consent(plan.Create)
	}
	return nil
}

func TestARunAbandonedAfterAnyStepIsFinishedOrUndoneByAnother(t *testing.T) {
	undisturbed := newSite(t)
	undisturbed.must(workflows.UpName)
	want := map[string][]string{workflows.UpName: undisturbed.host.Objects(), workflows.DownName: nil}

	for abandoned := range want {
		for next := range want {
			for n, more := int32(1), true; more; n++ {
				t.Run(fmt.Sprintf("%s after %d steps of %s", next, n, abandoned), func(t *testing.T) {
					more = false
					s := newSite(t)
					if abandoned == workflows.DownName {
						s.must(workflows.UpName)
					}
					more = s.abandon(abandoned, n)
					// An `up` asks before it makes blank disks in place of those that an abandoned `down` deleted.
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
