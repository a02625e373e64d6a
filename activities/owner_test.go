package activities_test

import (
	"maps"
	"testing"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

var everyOperation = []string{
	workflows.UpName, workflows.StartName, workflows.ReplaceName, workflows.StopName,
	workflows.SaveName, workflows.RestoreName, workflows.DiscardName, workflows.DownName,
}

// as runs a workflow as the given owner, with consent to every change to machines and snapshots.
func (s fixture) as(owner, workflow string, more ...plan.Consent) error {
	want := s.Compile(trio, "ttl=1h")
	want.Owner, s.Options.Snapshot = owner, "clean"
	for _, action := range []plan.Action{plan.Remove, plan.Replace, plan.Restore} {
		more = append(more, s.consent(action)...)
		if rec := s.record(); rec != nil && len(rec.Snapshots) > 0 {
			more = append(more, plan.Consent{Action: action, UUID: rec.Snapshot("clean").ID})
		}
	}
	_, err := s.Run(workflow, want, more...)
	return err
}

func ownedBy(t *testing.T, owner string) fixture {
	s := newFixture(t)
	for _, workflow := range []string{workflows.UpName, workflows.SaveName} {
		if err := s.as(owner, workflow); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestEveryChangeToSomeoneElsesStackNeedsConsent(t *testing.T) {
	for _, workflow := range everyOperation {
		s := ownedBy(t, "one")
		before, generations := record.Encode(s.record()), s.host.Generations()
		if err := s.as("two", workflow); !workflows.IsType(err, activities.NeedsConsent) {
			t.Errorf("%s: got %v", workflow, err)
		}
		if record.Encode(s.record()) != before || !maps.Equal(s.host.Generations(), generations) {
			t.Errorf("%s changed the stack without consent", workflow)
		}
		if err := s.as("two", workflow, (&plan.Plan{OwnedBy: "three"}).Consents()...); !workflows.IsType(err, activities.NeedsConsent) {
			t.Errorf("%s accepted consent that was for another owner: %v", workflow, err)
		}
		if err := s.as("two", workflow, (&plan.Plan{OwnedBy: "one"}).Consents()...); err != nil {
			t.Errorf("%s, with consent: %v", workflow, err)
		}
		if workflow != workflows.DownName {
			check.Equal(t, "the owner after "+workflow, s.record().Owner, "one")
		}
	}
}

func TestWhoeverChangesAStackWithNoOwnerBecomesItsOwner(t *testing.T) {
	for _, workflow := range everyOperation[:len(everyOperation)-1] {
		s := ownedBy(t, "")
		if err := s.as("two", workflow); err != nil {
			t.Fatal(err)
		}
		check.Equal(t, "the owner after "+workflow, s.record().Owner, "two")
	}
}
