//go:build lab && slow

package e2e

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSlowCrashes(t *testing.T) {
	wantRecovery(t, embeddedRecovery, newCrashTest(t).runRounds(t, 100, upAndDown))
}

func TestSlowCrashesOnDayTwo(t *testing.T) {
	wantRecovery(t, embeddedRecovery, newCrashTest(t).runRounds(t, 5, everyOperation))
}

func TestSlowCrashesDuringARestart(t *testing.T) {
	commands := [][]string{{"up"}, {"restart", "--force", "--timeout", "0"}, {"stop", "first-1", "--force", "--timeout", "0"}, {"start", "first-1"}, {"down", "--yes"}}
	wantRecovery(t, embeddedRecovery, newCrashTest(t).runRounds(t, 5, commands))
}

func TestSlowCrashesDuringAnExpiry(t *testing.T) {
	r := newCrashTest(t)
	empty := hostState(t)
	for round := range 2 * len(r.faults) {
		m := r.faults[round%len(r.faults)]
		r.must("up", "--set", "ttl=2s")
		watcher := r.start("ui", "--print")
		eventually(t, time.Minute, "the expiry begins", func() bool {
			return !strings.Contains(tool(t, "virsh", "list", "--all"), "crash-") || strings.Contains(tool(t, "virsh", "secret-list"), "lock")
		})
		time.Sleep(time.Duration(rand.New(rand.NewPCG(1, uint64(round))).Float64() * float64(time.Second)))
		m.inject(r.user, watcher, 500*time.Millisecond)
		r.must("ui", "--print") // any command that starts the engine will do
		eventually(t, 2*time.Minute, "the expiry ends, though "+m.name, func() bool { return r.engine().OpenWorkflows == 0 })
		if m.name == libvirtdKilled {
			removeLeakedBridges(t)
		}
		if got := hostState(t); got != empty {
			t.Fatalf("%s: %s", m.name, difference(empty, got))
		}
	}
}

// Work continues within a step's first heartbeat timeout, and two seconds.
const embeddedRecovery, sharedRecovery = 5 * time.Second, 22 * time.Second

func wantRecovery(t *testing.T, limit time.Duration, delays []time.Duration) {
	t.Helper()
	total := len(delays)
	if delays = slices.DeleteFunc(delays, func(d time.Duration) bool { return d == 0 }); len(delays) == 0 {
		t.Fatal("no fault interrupted a step")
	}
	slices.Sort(delays)
	worst := delays[len(delays)-1]
	t.Logf("%d of %d faults interrupted a step; work continued after %s (median) and %s (worst)", len(delays), total, delays[len(delays)/2], worst)
	if worst > limit {
		t.Errorf("work continued only after %s", worst)
	}
}
