package heal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/spec"
)

const (
	// maxPause is the longest pause between two tries, unless `after` is longer.
	maxPause = time.Hour
	// forgetAfter is how long a machine must be healthy before its next failure is treated as its first.
	forgetAfter = 30 * time.Minute
	// maxCheckTime allows for a slow check. If more time than this and two intervals lies between two checks, the healer was not watching.
	maxCheckTime = 5 * time.Minute
	// maxText and maxNotes keep the state small, because each check stores it in the workflow's history.
	maxText, maxNotes = 200, 10
)

// AddOutcome adds the outcome of a repair to the state.
func (s *State) AddOutcome(settings spec.Heal, o Outcome) {
	repaired := setOf(o.Repair.Machines)
	for i := range s.Machines {
		switch m := &s.Machines[i]; {
		case !repaired[m.Name]:
		case o.Skipped:
			m.postpone(o.Ended.Add(settings.After))
		default:
			m.count(o)
			m.postpone(o.Ended.Add(grown(settings.After, m.Tries)))
		}
	}
	if o.Skipped {
		return
	}
	s.Last = Try{Action: o.Repair.Action, Machines: SomeOf(o.Repair.Machines), Reason: o.Repair.Reason, Ended: o.Ended}
	if len(o.Failures) > 0 {
		s.Last.Failure = fmt.Sprintf("%.*s", 2*maxText, o.Failures[0].Text)
	}
}

func (m *Machine) count(o Outcome) {
	failedInGuest := slices.ContainsFunc(o.Failures, func(f Failure) bool { return f.Machine == m.Name && f.InGuest })
	m.Tries++
	switch o.Repair.Action {
	case Start:
		if failedInGuest {
			m.FailedBoots++
		} else {
			m.FailedBoots = 0
		}
	case Restart:
		m.Disruptions, m.Restarted = m.Disruptions+1, m.Restarted || failedInGuest || len(o.Failures) == 0
	case Replace:
		m.Disruptions, m.Replaced = m.Disruptions+1, true
	case Rejoin:
	}
}

func (m *Machine) postpone(until time.Time) {
	if until.After(m.Due) {
		m.Due = until
	}
}

// grown doubles a pause once for each try, up to maxPause.
func grown(pause time.Duration, tries int) time.Duration {
	longest := max(pause, maxPause)
	for ; tries > 0 && pause < longest; tries-- {
		pause *= 2
	}
	return min(pause, longest)
}

// Interval returns the time until the next check. It grows while the hypervisor refuses the healer, since many logins with an old password
// could lock an account. It is also longer while very many machines are held, since each check stores them all in the history.
func (s *State) Interval(settings spec.Heal) time.Duration {
	const perHeldMachine = time.Second / 2
	return max(grown(settings.Every, s.Refusals), time.Duration(s.Held)*perHeldMachine)
}

// shrink counts the machines that are held, and drops the texts that no report shows.
func (s *State) shrink() {
	failed := 0
	s.Held = 0
	for i := range s.Machines {
		m := &s.Machines[i]
		if m.Held != "" {
			s.Held++
		}
		if m.Failed() {
			failed++
		}
		if failed > maxReported {
			m.Cause, m.Held = "", ""
		}
	}
}

// observe adds what a check has seen to the state.
func (s *State) observe(settings spec.Heal, view View, now time.Time) {
	watched := s.Paused == "" && now.Sub(s.Checked) <= 2*s.Interval(settings)+maxCheckTime
	s.Checked, s.Paused, s.Notes, s.Unknown = now, shorten(view.Paused), notesOn(view), 0
	if s.Refusals++; !view.Refused {
		s.Refusals = 0
	}
	known := map[string]Machine{}
	for i := range s.Machines {
		m := &s.Machines[i]
		m.Next, m.Held = "", ""
		known[m.Name] = *m
	}
	if view.Paused != "" {
		return
	}
	s.Machines = nil
	for _, seen := range view.Machines {
		m, failed := known[seen.Name], seen.Condition == Off || seen.Condition == Failing
		// A failure counts only for as long as the healer has seen it without a break.
		if m.Condition != seen.Condition || failed && !watched {
			if m.Since = now; failed {
				m.postpone(now.Add(settings.After))
			}
		}
		m.Name, m.Condition, m.Cause = seen.Name, seen.Condition, shorten(seen.Cause)
		if seen.Condition == Unknown {
			s.Unknown++
		}
		recovered := seen.Condition == Healthy && now.Sub(m.Since) >= forgetAfter
		if failed || seen.Rejoins || m.Tries > 0 && !recovered {
			s.Machines = append(s.Machines, m)
		}
	}
}

// notesOn has a line for each cause for which machines are unknown or left alone.
func notesOn(view View) (notes []string) {
	if view.OnlyStarts {
		notes = append(notes, "The last `drover up` did not finish on every machine, so no probe is run, and machines are only started")
	}
	var causes []string
	names := map[string][]string{}
	for _, seen := range view.Machines {
		if seen.Cause == "" || seen.Condition != Unknown && seen.Condition != LeftAlone {
			continue
		}
		cause := string(seen.Condition) + ": " + shorten(seen.Cause)
		if names[cause] == nil {
			causes = append(causes, cause)
		}
		names[cause] = append(names[cause], seen.Name)
	}
	for _, cause := range causes[:min(len(causes), maxNotes)] {
		notes = append(notes, SomeOf(names[cause])+": "+cause)
	}
	return notes
}

// SomeOf lists the first few names, and counts the rest.
func SomeOf(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func shorten(text string) string {
	return fmt.Sprintf("%.*s", maxText, strings.Join(strings.Fields(text), " "))
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
