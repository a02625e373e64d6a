package cli

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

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

// warnMissing warns about each secret or file that the stack names and this host lacks, and about the lines of the user's files.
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
