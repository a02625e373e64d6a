package activities

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-vm/drover/test/check"
)

func TestFailedLoginsStayBelowTheLimitOfSSHD(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, address, began := newContacts(nil), netip.MustParseAddr("10.0.0.2"), time.Now()
		var logins []int
		for range 6 {
			check.NoError(t, c.awaitRoom(t.Context(), address, loginPenalty))
			logins = append(logins, int(time.Since(began).Seconds()))
			c.penalise(address, loginPenalty)
			time.Sleep(loginInterval)
		}
		// After the login at second n, sshd holds 5 seconds for each login so far, less n. That is at most 10.
		check.Equal(t, "the seconds of the logins", logins, []int{0, 2, 5, 10, 15, 20})
	})
}
