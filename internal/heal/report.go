package heal

import (
	"fmt"
	"time"
)

// maxReported is how many machines a report describes.
const maxReported = 25

// Report describes the state for a user, in short lines. current is the repair in progress, or nil.
func (s *State) Report(current *Repair) (lines []string) {
	switch {
	case s.Checked.IsZero():
		lines = append(lines, "No check has run yet.")
	case s.Paused != "":
		lines = append(lines, fmt.Sprintf("Paused at %s: %s.", timeText(s.Checked), s.Paused))
	default:
		lines = append(lines, fmt.Sprintf("Last check: %s.", timeText(s.Checked)))
	}
	if current != nil {
		lines = append(lines, fmt.Sprintf("Now: %s %s.", current.Action, SomeOf(current.Machines)))
	}
	reported := 0
	for _, m := range s.Machines {
		if !m.Failed() {
			continue
		}
		if reported++; reported <= maxReported {
			lines = append(lines, m.describe(s.Checked))
		}
	}
	if reported > maxReported {
		lines = append(lines, fmt.Sprintf("%d more machines have failed.", reported-maxReported))
	}
	for _, note := range s.Notes {
		lines = append(lines, note+".")
	}
	if last := s.Last; !last.Ended.IsZero() {
		outcome := "It succeeded"
		if last.Failure != "" {
			outcome = "It failed: " + last.Failure
		}
		lines = append(lines, fmt.Sprintf("Last repair: %s %s, at %s (%s). %s.", last.Action, last.Machines, timeText(last.Ended), last.Reason, outcome))
	}
	return lines
}

func (m *Machine) describe(checked time.Time) string {
	text := fmt.Sprintf("%s is %s since %s (%s).", m.Name, m.Condition, timeText(m.Since), m.Cause)
	switch {
	case m.Held != "":
		text += " It is not repaired, because " + m.Held + "."
	case m.Next != "" && m.Due.After(checked):
		text += fmt.Sprintf(" Next: %s, after %s.", m.Next, timeText(m.Due))
	}
	return text
}

func timeText(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
