package chrony_test

import (
	"testing"

	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

func TestARoleInstallsNothingThatTheImageHas(t *testing.T) {
	t.Parallel()
	g := rt.NewGuest(t, "chronyd", "systemctl")
	g.Boot(rt.First(t, rt.LoadBox(t, `roles: {chrony: {servers: [{host: a.invalid, options: [iburst, maxpoll 6]}], pools: [b.invalid]}}`)))
	check.Equal(t, "outcome, with no package manager", g.Outcome(), "done")
	check.Equal(t, "commands", g.Calls(), []string{"systemctl --quiet is-enabled chronyd", "systemctl restart chronyd"})
	rt.WantLines(t, g.Read("/etc/chrony.conf"), "server a.invalid iburst maxpoll 6", "pool b.invalid", "makestep 1 3", "rtcsync")
}
