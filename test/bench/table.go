//go:build lab

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// samples are one figure from each run.
type samples []float64

func (s *samples) add(value float64) { *s = append(*s, value) }

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// in gives the median and the range, with as many decimals as their size calls for.
func (s samples) in(unit string) string {
	decimals := min(2, max(0, 2-int(math.Floor(math.Log10(s.median())))))
	return fmt.Sprintf("%.*[2]f %[3]s (%.[1]*[4]f to %.[1]*[5]f)", decimals, s.median(), unit, slices.Min(s), slices.Max(s))
}

// row is one target, with what was measured.
type row struct {
	work, drover, against, result, target string
	met                                   bool
}

// atMost is the row for a target that Drover's figure be at most limit times another's.
func atMost(work, unit string, drover samples, name string, other samples, limit float64) row {
	ratio := drover.median() / other.median()
	return row{work, drover.in(unit), name + ": " + other.in(unit), fmt.Sprintf("%.2f ×", ratio), fmt.Sprintf("at most %g ×", limit), ratio <= limit}
}

// faster is the row for a target that Drover be so many times faster than another, which may not have been run.
func faster(work string, drover samples, name string, other samples, times float64) row {
	r := row{work: work, drover: drover.in("s"), against: name + ": not run", target: fmt.Sprintf("%g × faster", times)}
	if len(other) > 0 {
		ratio := other.median() / drover.median()
		r.against, r.result, r.met = name+": "+other.in("s"), fmt.Sprintf("%.1f × faster", ratio), ratio >= times
	}
	return r
}

// under is the row for a limit that no run may reach.
func under(work, unit string, drover samples, limit float64) row {
	worst := slices.Max(drover)
	return row{work, drover.in(unit), "", fmt.Sprintf("%.0f %s", worst, unit), fmt.Sprintf("under %g %s", limit, unit), worst < limit}
}

func table(rows []row) string {
	var text strings.Builder
	text.WriteString("| Work | Drover | Against | Result | Target | Met |\n|---|---|---|---|---|---|\n")
	for _, r := range rows {
		verdict := map[bool]string{true: "yes", false: "**no**"}[r.met]
		if r.result == "" {
			verdict = ""
		}
		fmt.Fprintf(&text, "| %s | %s | %s | %s | %s | %s |\n", r.work, r.drover, r.against, r.result, r.target, verdict)
	}
	return text.String()
}
