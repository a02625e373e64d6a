package activities_test

import (
	"testing"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

func TestARequestWithAnUnreadableRoleIsRefusedBeforeAnyChange(t *testing.T) {
	for name, role := range map[string]spec.Role{
		"an unknown role":            {Key: "future", Config: []byte(`{}`)},
		"a role with the wrong type": {Key: "haproxy", Config: []byte(`[]`)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			want := s.Compile(shop)
			want.Profiles[len(want.Profiles)-1].Roles = spec.Roles{role}
			_, err := s.Run(workflows.UpName, want)
			check.Equal(t, "the failures", workflows.Failures(err), []activities.Failure{{
				Step:   "lock",
				Cause:  "this version of Drover cannot read the role " + role.Key + " in the run's request",
				Remedy: "run the same version of Drover on the command line and on every worker",
			}})
			s.wantObjects(nil)
		})
	}
}
