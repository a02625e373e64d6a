// Package ops carries out Drover's operations, for the commands and for the Go API.
// It prints nothing and reads no terminal: it reports progress and asks for consent through the callbacks in [Options].
package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/plan"
)

// DefaultMaxUnavailable is how many machines of a group are restarted, replaced or given commands at a time, unless the user says otherwise.
const DefaultMaxUnavailable = 1

// Options say how to run an operation.
type Options struct {
	// Options go into the run's request.
	plan.Options
	// AllowRestart gives consent to restarts, and AllowRun to commands on machines that are in service.
	// AllowAll gives consent to both, to data loss, and to changing someone else's stack.
	AllowRestart, AllowRun, AllowAll bool
	// Without names the hosts that may be out of reach.
	Without []string
	// Ask is called when the operation needs more consent than those give. It returns nil for yes.
	// Any error stops the operation before it has changed anything.
	Ask func(context.Context, Question) error
	// Report receives the operation's events. Calls never overlap, and none is made after the operation returns.
	Report func(Event)
	// ShowOutput asks for [Printed] events.
	ShowOutput bool
	// Detach makes the operation return a [Detached] error as soon as the run has made its plan.
	Detach bool
	// Drover is the program to start as the embedded engine. The default is this program.
	Drover string
}

// without returns Without in one order and with no duplicates, so that equal commands make equal requests.
func (options Options) without() []string {
	var names []string
	for _, name := range options.Without {
		names = append(names, strings.TrimSpace(name))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Count returns a number with its noun, such as "1 machine" or "2 machines".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
