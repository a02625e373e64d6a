//go:build lab && slow

package e2e

import (
	"strings"
	"testing"
	"time"
)

// TestSlowKillsAroundTheReboot kills the engine when the reboot begins. It kills it again at growing intervals,
// until the guest has rebooted.
func TestSlowKillsAroundTheReboot(t *testing.T) {
	u := newUser(t, oneOfEverything)
	up, kills := u.start("up"), 0
	up.await("once-box: reboot")
	for delay := time.Duration(0); up.running() && !strings.Contains(up.stderr.String(), "once-box: push"); delay += 1500 * time.Millisecond {
		up.kill()
		killEngine(u)
		up, kills = u.start("up"), kills+1
		time.Sleep(3*time.Second + delay)
	}
	up.wait().expect(0)
	t.Logf("%d kills", kills)
	wantBoots(u, "box", 2)
}
