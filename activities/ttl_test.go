package activities_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

func TestThePlanShowsATTLThatIsNewChangedOrEnded(t *testing.T) {
	s := newFixture(t)
	for _, step := range [][2]string{{"ttl=8h", "ttl: none -> 8h"}, {"ttl=8h", ""}, {"ttl=90s", "ttl: 8h -> 1m30s"}, {"name=shop", "ttl: 1m30s -> none"}, {"name=shop", ""}} {
		var shown string
		for _, c := range s.mustApply(workflows.UpName, step[0]).Changes {
			if c.Kind == "stack" {
				shown = c.Reasons[0]
			}
		}
		check.Equal(t, "the plan for "+step[0], shown, step[1])
	}
	check.Equal(t, "the size that sets the timeout of the expiry's tasks", func() int { s.mustApply(workflows.UpName, "ttl=1h"); return s.Expiry.Machines }(), 3)
}

func TestAnUpRenewsTheTTLBeforeAnythingCanFail(t *testing.T) {
	for what, set := range map[string]string{
		"a refused plan": "groups.web.disks.data=1MiB", "no consent": "groups.web.cpus=2", "a missing image": "groups.more.image=./none.raw",
	} {
		s := newFixture(t)
		s.mustApply(workflows.UpName, "ttl=1ms")
		overdue, objects := *s.Expiry, s.host.Objects()
		if _, err := s.Run(workflows.UpName, s.Compile(trio, "ttl=1h", set)); err == nil {
			t.Fatalf("%s: it succeeded", what)
		}
		if left := time.Until(s.record().Expires); left < 59*time.Minute || !s.Expiry.At.Equal(s.record().Expires) {
			t.Errorf("%s: %s is left, and the timer is set for %s", what, left, s.Expiry.At)
		}
		if _, err := s.Send(workflows.DownName, overdue.Down); err != nil {
			t.Fatal(err)
		}
		s.wantObjects(objects)
	}
}

func TestAnUpThatFailsNeverShortensTheTTL(t *testing.T) {
	s := newFixture(t)
	s.mustApply(workflows.UpName, "ttl=1h")
	s.before("Claim", func(context.Context) error { return errLost })
	if _, err := s.Run(workflows.UpName, s.Compile(trio, "ttl=1ms")); err == nil || time.Until(s.Expiry.At) < 59*time.Minute {
		t.Errorf("it expires at %s, after %v", s.Expiry.At, err)
	}
}

func TestAnExpiryWaitsForACommandThatIsAboutToRenew(t *testing.T) {
	s := newFixture(t)
	s.mustApply(workflows.UpName, "ttl=1ms")
	objects, overdue := s.host.Objects(), *s.Expiry
	time.Sleep(2 * time.Millisecond)
	s.RenewalPending = true
	if result, err := s.Send(workflows.DownName, overdue.Down); err != nil || !result.Expires.After(overdue.At) {
		t.Errorf("it does not check again later: %+v, %v", result, err)
	}
	s.wantObjects(objects)
	s.RenewalPending = false
	if result, err := s.Send(workflows.DownName, overdue.Down); err != nil || !strings.Contains(fmt.Sprint(result.Changes), "removes disks.data") {
		t.Errorf("got %+v, %v", result, err)
	}
	s.wantObjects(nil)
}
