//go:build lab

package e2e

import (
	"slices"
	"testing"
	"time"
)

const twoGuests = `
name: bench
groups:
  box: {count: 2, image: $LAB_IMAGES/cloud.qcow2, memory: 512MiB}
`

// BenchmarkRestore times the building of a stack, and its return to a snapshot, turn about.
func BenchmarkRestore(b *testing.B) {
	u := newUser(b, twoGuests)
	u.must("ui", "--print") // the engine's start is part of neither
	timed := func(args ...string) float64 {
		began := time.Now()
		u.must(args...)
		return time.Since(began).Seconds()
	}
	var builds, saves, restores []float64
	for b.Loop() {
		builds = append(builds, timed("up"))
		saves = append(saves, timed("snapshot", "save"))
		restores = append(restores, timed("snapshot", "restore", "--yes"))
		u.must("down", "--yes")
	}
	median := func(name string, seconds []float64) float64 {
		slices.Sort(seconds)
		b.Logf("%s: %.1f s", name, seconds)
		b.ReportMetric(seconds[len(seconds)/2], name+"-s")
		return seconds[len(seconds)/2]
	}
	median("save", saves)
	b.ReportMetric(median("build", builds)/median("restore", restores), "times-faster")
	b.ReportMetric(0, "ns/op")
}
