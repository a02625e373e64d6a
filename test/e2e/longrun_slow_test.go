//go:build lab && slow

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/test/check"
)

// After ten minutes, a run renews its lock in one long activity, instead of one activity for each renewal.
func TestSlowALongRunKeepsItsLock(t *testing.T) {
	patient, rival := newUser(t, neverBoots), newUser(t, neverBoots)
	patient.must("up", "--detach", "--set", "groups.box.timeout=240h")
	events := func() int { return strings.Count(string(patient.histories("mute")["mute@local"]), `"eventId"`) }
	for deadline := time.Now().Add(15 * time.Minute); !strings.Contains(string(patient.histories("mute")["mute@local"]), "KeepLock"); time.Sleep(10 * time.Second) {
		if time.Now().After(deadline) {
			t.Fatal("the run still takes a step for each renewal")
		}
	}
	before := events()
	time.Sleep(activities.LeaseTime + 10*time.Second)
	rival.run("down", "--yes").expect(1, "locked by `drover up`")
	check.Equal(t, "events in the history", events(), before)

	patient.run("cancel").expect(0, "The run has stopped")
	recordHistories(patient, "mute", "long-run")
	rival.must("down", "--yes")
}
