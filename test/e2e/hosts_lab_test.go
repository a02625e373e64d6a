//go:build lab

package e2e

import (
	"os"
	"testing"

	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/labhosts"
)

// beside moves the user into a host's network. If that host is cut off, the user reaches no other.
// Call it before the first command, because the engine must start in that network too.
func (u *user) beside(h labhosts.Host) {
	u.program = h.Beside(os.Getenv("DROVER_BIN")).Args
}

// wantEmpty checks that nothing is left on the hosts.
func wantEmpty(t *testing.T, hosts ...labhosts.Host) {
	t.Helper()
	for _, h := range hosts {
		check.Equal(t, "the objects on "+string(h), h.Objects(t), nil)
	}
}

// The other tests prove nothing if the hosts share their objects, or trust each other.
func TestTheLabsHostsAreSeparate(t *testing.T) {
	hosts := labhosts.Start(t, 2)
	tool(t, "virsh", "-c", hosts[0].URI(), "vol-create-as", "default", "disk", "1M")
	check.Equal(t, "the objects on kvm1", hosts[0].Objects(t), []string{"file disk"})
	wantEmpty(t, hosts[1])
	launch(t, hosts[0].Command("ssh", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "member@kvm2", "true")).
		wait().expect(255, "Permission denied")
}
