package cli

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"time"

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
	fmt.Fprintln(a.Out, sentence)
	return nil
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
