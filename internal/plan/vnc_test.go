package plan_test

import (
	"net/netip"
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// A restart applies `vnc`, so a change to it is never a reason to recreate a machine.
func TestVNCMakesNoMachineStale(t *testing.T) {
	runner, _ := newRunner(t)
	screen := func(address netip.Addr) *stack.Stack {
		return box(func(s *settings) { s.VNC, s.OnChange = address, stack.Replace })
	}
	old := runner.Up(screen(ip("127.0.0.1")))
	for _, address := range []netip.Addr{{}, ip("127.0.0.1"), ip("::1")} {
		job := runner.Plan(screen(address))
		check.Equal(t, "stale machines", job.Stale, []plan.Stale{})
		check.Equal(t, "the machine", job.Machine(0).UUID, old.Machine(0).UUID)
	}
}
