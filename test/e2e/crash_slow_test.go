//go:build lab && slow

package e2e

import (
	"slices"
	"testing"
	"time"
)

func TestSlowCrashes(t *testing.T) {
	wantPromptRecovery(t, newCrashRig(t).play(t, 100))
}

func wantPromptRecovery(t *testing.T, delays []time.Duration) {
	t.Helper()
	struck := len(delays)
	if delays = slices.DeleteFunc(delays, func(d time.Duration) bool { return d == 0 }); len(delays) == 0 {
		t.Fatal("no mishap interrupted a step")
	}
	slices.Sort(delays)
	worst := delays[len(delays)-1]
	t.Logf("%d of %d mishaps interrupted a step; work went on after %s (median) and %s (worst)", len(delays), struck, delays[len(delays)/2], worst)
	if worst > 5*time.Second {
		t.Errorf("work went on only after %s", worst)
	}
}
