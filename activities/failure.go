package activities

import (
	"context"
	"errors"
	"strings"

	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
)

// The types of the application errors that activities return.
const (
	// A Transient error is retried. A Permanent error is not, and its details are a list of Failure.
	Transient = "Passing"
	Permanent = "Permanent"
	// NeedsConsent has the plan.Plan as its details.
	NeedsConsent = "NeedsConsent"
	// LockLost means that someone else may have changed the stack during the run. Only a new run can continue.
	LockLost = "LockLost"
	// StartOver means that a bake can succeed only with a new builder.
	StartOver = "StartOver"
)

// Failure is one reason why a run failed.
type Failure struct {
	Machine string `json:"machine,omitempty"`
	Step    string `json:"step,omitempty"`
	Cause   string `json:"cause"`
	Remedy  string `json:"remedy,omitempty"`
	// BakeLog may be set if a builder has failed.
	BakeLog *BakeLog `json:"bakeLog,omitempty"`
}

func (f Failure) String() string {
	text := f.Cause
	for _, prefix := range []string{f.Step, f.Machine} {
		if prefix != "" {
			text = prefix + ": " + text
		}
	}
	return text
}

// Failures returns one Failure for each error that is joined in err.
func Failures(err error) []Failure {
	var failures []Failure
	for _, part := range fault.Split(err) {
		failures = append(failures, Failure{Cause: part.Error(), Remedy: fault.Remedy(part)})
	}
	return failures
}

// activityError converts err for the workflow history. It masks secrets, and marks a permanent error as non-retryable.
func activityError(ctx context.Context, err error, redactor *strings.Replacer) error {
	if _, converted := errors.AsType[*temporal.ApplicationError](err); converted || err == nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if redactor == nil {
		redactor = strings.NewReplacer()
	}
	message := redactor.Replace(err.Error())
	if !fault.IsPermanent(err) {
		return temporal.NewApplicationErrorWithOptions(message, Transient, temporal.ApplicationErrorOptions{NextRetryDelay: fault.RetryAfter(err)})
	}
	failures := Failures(err)
	for i, f := range failures {
		failures[i].Cause, failures[i].Remedy = redactor.Replace(f.Cause), redactor.Replace(f.Remedy)
	}
	return temporal.NewNonRetryableApplicationError(message, Permanent, nil, failures)
}

// checkConsent refuses a plan that restarts or destroys something, or changes someone else's stack, without the user's consent.
func (r *runState) checkConsent(p *plan.Plan) error {
	if p.Allowed(r.Consent) || r.Expired != "" {
		return nil
	}
	return temporal.NewNonRetryableApplicationError("the plan has changes that were not confirmed", NeedsConsent, nil, p)
}
