package plan_test

import (
	"net/netip"
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// A machine takes its screen when it starts, so `vnc` is never a reason to build it again.
func TestTheScreenMakesNoMachineStale(t *testing.T) {
	site, _ := newSite(t)
	screen := func(address netip.Addr) *stack.Stack {
		return box(func(s *settings) { s.VNC, s.OnChange = address, stack.Replace })
	}
	old := site.Up(screen(ip("127.0.0.1")))
	for _, address := range []netip.Addr{{}, ip("127.0.0.1"), ip("::1")} {
		job := site.Plan(screen(address))
		check.Equal(t, "stale machines", job.Stale, []plan.Stale{})
		check.Equal(t, "the machine", job.Machine(0).UUID, old.Machine(0).UUID)
	}
}
