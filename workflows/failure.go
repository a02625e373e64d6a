package workflows

import (
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
)

// maxFailures limits the size of a run's error when a whole large stack fails.
const maxFailures = 100

// Failures returns the reasons why a workflow or a step failed.
func Failures(err error) []activities.Failure {
	app, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok {
		if _, timedOut := errors.AsType[*temporal.TimeoutError](err); timedOut {
			return []activities.Failure{{Cause: "its worker stopped answering"}}
		}
		return activities.Failures(err)
	}
	var failures []activities.Failure
	if app.Type() == activities.NeedsConsent || !app.HasDetails() || app.Details(&failures) != nil {
		return []activities.Failure{{Cause: app.Message()}}
	}
	return failures
}

// IsType reports whether err is an application error of one of the types that package activities lists.
func IsType(err error, kind string) bool {
	app, ok := errors.AsType[*temporal.ApplicationError](err)
	return ok && app.Type() == kind
}

// endsRun reports whether err is about the whole run of a stack or of a builder, and so must be returned unchanged.
func endsRun(err error) bool {
	return temporal.IsCanceledError(err) || IsType(err, activities.LockLost) || IsType(err, activities.NeedsConsent) || IsType(err, activities.StartOver)
}

// annotate adds the names of the step and its machine to an error.
func (s step) annotate(ctx workflow.Context, err error) error {
	if err == nil || endsRun(err) {
		return err
	}
	// A cancelled step is not retried, so a transient error can end it. Report the cancellation instead of that error.
	if ctx.Err() != nil && !IsType(err, activities.Permanent) {
		return ctx.Err()
	}
	failures := Failures(err)
	for i := range failures {
		failures[i].Machine, failures[i].Step = s.machine, s.name
	}
	return failed(failures...)
}

func failed(failures ...activities.Failure) error {
	if more := len(failures) - maxFailures; more > 0 {
		failures = append(failures[:maxFailures], activities.Failure{Cause: fmt.Sprintf("and %d more failures", more)})
	}
	lines := make([]string, len(failures))
	for i, f := range failures {
		lines[i] = f.String()
	}
	return temporal.NewNonRetryableApplicationError(strings.Join(lines, "\n"), activities.Permanent, nil, failures)
}

// join combines the errors that are not nil into one.
func join(errs []error) error {
	var failures []activities.Failure
	for _, err := range errs {
		if endsRun(err) {
			return err
		}
		if err != nil {
			failures = append(failures, Failures(err)...)
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return failed(failures...)
}
