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

// in formats the median and the range in a unit. Smaller figures get more decimals.
func (s samples) in(unit string) string {
	decimals := min(2, max(0, 2-int(math.Floor(math.Log10(s.median())))))
	return fmt.Sprintf("%.*[2]f %[3]s (%.[1]*[4]f to %.[1]*[5]f)", decimals, s.median(), unit, slices.Min(s), slices.Max(s))
}

// row is one line of the table. comparedWith and result may be empty.
type row struct{ measurement, drover, comparedWith, result string }

// droverOnly returns a row that compares Drover's figure with nothing.
func droverOnly(measurement, unit string, drover samples) row {
	return row{measurement: measurement, drover: drover.in(unit)}
}

// asLong returns a row that compares two times, with a result such as "1.32 × as long".
func asLong(measurement, unit string, drover samples, name string, other samples) row {
	return row{measurement, drover.in(unit), name + ": " + other.in(unit), ratio(drover, other) + " as long"}
}

// asLongInPairs is asLong for times that were taken in pairs. Its result is the median and the range of the pairs' ratios.
func asLongInPairs(measurement string, drover samples, name string, other samples) row {
	var ratios samples
	for i := range drover {
		ratios.add(drover[i] / other[i])
	}
	result := fmt.Sprintf("%.2f × as long (%.2f to %.2f in %d pairs)", ratios.median(), slices.Min(ratios), slices.Max(ratios), len(ratios))
	return row{measurement, drover.in("s"), name + ": " + other.in("s"), result}
}

// asMuch returns a row that compares two amounts, with a result such as "1.01 × as much".
func asMuch(measurement, unit string, drover samples, name string, other samples) row {
	return row{measurement, drover.in(unit), name + ": " + other.in(unit), ratio(drover, other) + " as much"}
}

func ratio(a, b samples) string { return fmt.Sprintf("%.2f ×", a.median()/b.median()) }

// faster returns a row with a result such as "2.8 × faster". other is empty if that tool was not run.
func faster(measurement string, drover samples, name string, other samples) row {
	if len(other) == 0 {
		return row{measurement, drover.in("s"), name + ": not run", ""}
	}
	return row{measurement, drover.in("s"), name + ": " + other.in("s"), fmt.Sprintf("%.1f × faster", other.median()/drover.median())}
}

// table formats the rows as the Markdown table in docs/performance.md.
func table(rows []row) string {
	var text strings.Builder
	text.WriteString("| Measurement | Drover | Compared with | Result |\n|---|---|---|---|\n")
	for _, r := range rows {
		line := fmt.Sprintf("| %s | %s | %s | %s |\n", r.measurement, r.drover, r.comparedWith, r.result)
		text.WriteString(strings.ReplaceAll(line, "  ", " ")) // an empty cell has one space
	}
	return text.String()
}
