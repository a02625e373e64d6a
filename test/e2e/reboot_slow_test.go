//go:build lab && slow

package e2e

import (
	"testing"
	"time"
)

// TestSlowKillsAroundTheReboot kills the engine just before, at and after the request to reboot, and then again and again.
func TestSlowKillsAroundTheReboot(t *testing.T) {
	for _, delay := range []time.Duration{0, 700 * time.Millisecond, 2 * time.Second} {
		t.Run(delay.String(), func(t *testing.T) {
			u := newUser(t, oneOfEverything)
			up := u.start("up")
			up.await("once-box: reboot")
			time.Sleep(delay)
			for range 4 {
				up.kill()
				killEngine(u)
				up = u.start("up")
				time.Sleep(6 * time.Second)
			}
			up.wait().expect(0)
			wantBoots(u, "box", 2)
		})
	}
}
