package cli

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.Out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printOutcome prints what an operation changed as JSON, or else prints the sentence.
func (a *app) printOutcome(outcome *ops.Outcome, asJSON bool, sentence string) error {
	if asJSON {
		return a.printJSON(outcome)
	}
	fmt.Fprintln(a.Out, exceptUnreachable(sentence, outcome.Unreachable))
	return nil
}

// exceptUnreachable ends a sentence with the hosts whose machines a command has had to leave as they are.
func exceptUnreachable(sentence string, unreachable []plan.Unreachable) string {
	var hosts []string
	for _, host := range unreachable {
		if len(host.Machines) > 0 {
			hosts = append(hosts, host.Host)
		}
	}
	if len(hosts) == 0 {
		return sentence
	}
	return fmt.Sprintf("%s, except for the machines on %s, which %s out of reach.",
		strings.TrimSuffix(sentence, "."), english.WordSeries(hosts, "and"), english.PluralWord(len(hosts), "is", "are"))
}

// warnOf prints each problem as a warning.
func (a *app) warnOf(lists ...stack.Problems) {
	for _, problem := range slices.Concat(lists...) {
		display.Warn(a.Err, problem.String())
	}
}

// warnMissing warns of each secret or file that this host lacks, and of each line of the user's files that will not work as it is written.
func (a *app) warnMissing(s *stack.Stack) { a.warnOf(s.Missing, s.Warnings) }

func addressText(address netip.Addr) string {
	if !address.IsValid() {
		return "-"
	}
	return address.String()
}

func timeLeft(expires time.Time) string {
	switch left := time.Until(expires); {
	case expires.IsZero():
		return "-"
	case left <= 0:
		return "overdue"
	default:
		return left.Round(time.Second).String()
	}
}

func bytesText(n int64) string { return strings.ReplaceAll(humanize.IBytes(uint64(n)), " ", "") }

// age says how long ago something was created, in one unit, such as "90m" or "3d". It returns "-" if that time is not known.
func age(created time.Time) string {
	const day = 24 * time.Hour
	switch d := max(0, time.Since(created)); { // another host's clock may be ahead
	case created.IsZero():
		return "-"
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/day)
	}
}
