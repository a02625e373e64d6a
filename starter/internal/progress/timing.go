package progress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// betweenSteps names the time in which no step was running.
const betweenSteps = "between steps"

// Timing says where a run's time went. Steps that ran side by side share the time, so that the parts add up to the whole.
type Timing struct {
	Seconds float64 `json:"seconds"`
	// Steps has the longest first.
	Steps []StepTime `json:"steps"`
}

// StepTime is the share of one step, over all machines.
type StepTime struct {
	Step    string  `json:"step"`
	Seconds float64 `json:"seconds"`
}

// span is one step of one subject, with its retries.
type span struct {
	step     string
	from, to time.Time
}

func share(began, over time.Time, spans []span) Timing {
	type edge struct {
		at     time.Time
		step   string
		change int
	}
	edges := []edge{{at: over}}
	for _, s := range spans {
		edges = append(edges, edge{s.from, s.step, 1}, edge{s.to, s.step, -1})
	}
	slices.SortStableFunc(edges, func(a, b edge) int { return a.at.Compare(b.at) })

	spent, running, all, last := map[string]time.Duration{}, map[string]int{}, 0, began
	for _, e := range edges {
		if gap := e.at.Sub(last); gap > 0 && !e.at.After(over) {
			if last = e.at; all == 0 {
				spent[betweenSteps] += gap
			}
			for step, n := range running {
				spent[step] += gap * time.Duration(n) / time.Duration(all)
			}
		}
		all += e.change
		if running[e.step] += e.change; running[e.step] == 0 {
			delete(running, e.step)
		}
	}

	seconds := func(d time.Duration) float64 { return float64(d.Round(time.Millisecond).Milliseconds()) / 1000 }
	t := Timing{Seconds: seconds(over.Sub(began)), Steps: []StepTime{}}
	for step, d := range spent {
		t.Steps = append(t.Steps, StepTime{step, seconds(d)})
	}
	slices.SortFunc(t.Steps, func(a, b StepTime) int { return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Step, b.Step)) })
	return t
}

// String lists the five longest steps. It leaves out any that would be printed as 0.0 s.
func (t Timing) String() string {
	const most, least = 5, 0.05
	var parts []string
	rest := t.Seconds
	for _, s := range t.Steps[:min(most, len(t.Steps))] {
		if s.Seconds >= least {
			parts = append(parts, fmt.Sprintf("%s %.1f s", s.Step, s.Seconds))
			rest -= s.Seconds
		}
	}
	if len(parts) == 0 {
		return fmt.Sprintf("The run took %.1f s.", t.Seconds)
	}
	if rest >= least {
		parts = append(parts, fmt.Sprintf("the rest %.1f s", rest))
	}
	return fmt.Sprintf("The run took %.1f s: %s.", t.Seconds, strings.Join(parts, ", "))
}
