package activities_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/harness"
	"github.com/drover-vm/drover/workflows"
)

func TestEveryActivityIsListedForALostReply(t *testing.T) {
	var names []string
	for method := range reflect.TypeFor[*activities.Activities]().Methods() {
		names = append(names, method.Name)
	}
	listed := slices.Concat(harness.LostOnLibvirt, harness.LostInABake, harness.LostOnSeveralHosts, harness.NeverLost)
	check.Equal(t, "the activities in test/harness/replies.go", slices.Sorted(slices.Values(listed)), names)
}

func TestEveryReplyOfABakeIsLost(t *testing.T) {
	var lost harness.LostReplies
	s := newBakeFixture(t)
	s.Around = lost.Around
	clean := s.CleanGuest
	s.CleanGuest = func(ctx context.Context, hostname string) error {
		s.CleanGuest = nil // The retry is then the real step, which must not try to log in to the guest again.
		return clean(ctx, hostname)
	}
	s.up()
	s.wantBakes(1)
	check.Equal(t, "the layers", s.layers(), []string{s.layerOf("shop-db")})
	check.Equal(t, "the changes of another up", s.up().Changes, []plan.Change{})
	made := s.host.Objects()

	s.CleanGuest = clean
	s.Guest = func(string, activities.WaitStep) error {
		return temporal.NewNonRetryableApplicationError("it broke", activities.Permanent, nil)
	}
	_, err := s.try(workflows.UpName, "defaults.bake.run=[false]", "defaults.on_change=replace")
	check.Equal(t, "the failures", fmt.Sprint(workflows.Failures(err)), "[shop-web-0: bake: address: it broke]")
	check.Equal(t, "the failure has the builder's log", workflows.Failures(err)[0].BakeLog != nil, true)
	s.wantObjects(made)

	s.down()
	s.prune()
	s.wantObjects(nil)
	lost.Want(t, harness.LostInABake)
}

func TestEveryReplyOnSeveralHostsIsLost(t *testing.T) {
	var lost harness.LostReplies
	t.Run("moves", func(t *testing.T) {
		s := newHostsFixture(t)
		s.Around = lost.Around
		s.up()
		started := s.hosts.Host("a").Generations()["domain shop-db-domain"]
		check.NoError(t, s.move("db", "b"))
		s.wantMachines("web-2", "db web-0", "web-1")
		check.Equal(t, "its boot", s.hosts.Host("b").Generations()["domain shop-db-domain"], started)

		s.dieAt("RemoveOldCopy", func() { _ = s.move("db", "c") })
		s.Around = lost.Around
		s.up()
		s.wantMachines("web-2", "web-0", "db web-1")

		s.mustCommand(workflows.DrainName, "a", plan.Options{From: "b"})
		check.Equal(t, "what the drained host has", s.hosts.Host("b").Objects(), []string{"record shop"})
		s.up("groups.db.host=b")
		s.wantMachines("web-0 web-2", "db", "web-1")
		check.Must(s.try(workflows.DownName))(t)
		s.wantEmpty("a", "b", "c")
	})
	t.Run("a broken gateway", func(t *testing.T) {
		m := newMesh(t)
		m.Around = lost.Around
		m.up()
		domains, hung := m.domains("b"), true
		m.watch(func(step string) string {
			if hung = hung && step != "WaitForSSH b"; hung && step == "JoinTunnel b" {
				return "no answer on SSH"
			}
			return ""
		})
		m.up()
		check.Equal(t, "the gateway still hangs", hung, false)
		check.Equal(t, "b's domains", m.domains("b"), domains)
	})
	lost.Want(t, harness.LostOnSeveralHosts)
}
