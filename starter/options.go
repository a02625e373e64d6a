package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// ErrNoConsent means that nothing was changed, because the plan needs consent that the Options did not give.
var ErrNoConsent = errors.New("the plan needs consent that the options do not give")

// Options say how a Go program runs an operation. The environment chooses the Temporal server, as it does for a command.
type Options struct {
	// AllowRestart gives consent to restarts, and AllowRun to commands on machines that are in service.
	// AllowDataLoss is --yes: it gives consent to both, to data loss, and to changing someone else's stack.
	AllowRestart, AllowRun, AllowDataLoss bool
	// Consent is called if the plan needs more consent than those give. It returns true to go ahead.
	// If it is nil or returns false, the operation fails with [ErrNoConsent].
	Consent func(ctx context.Context, plan *Preview) bool
	// Force powers off a guest that has not shut down within two minutes. Without it, such a guest fails the run.
	Force bool
	// Without names those of the stack's hosts that may be out of reach, as --without does.
	Without []string
	// Progress receives the text that a command prints to stderr: the plan, and a line for each step and warning.
	Progress io.Writer
	// OnEvent receives the same as values. Calls never overlap, and none is made after the operation returns.
	OnEvent func(Event)
	// Drover is the command that is started as the embedded engine, if one is needed. The default is drover, on the PATH.
	Drover string
}

func (options Options) internal() ops.Options {
	show := display.Lines(cmp.Or(options.Progress, io.Discard))
	return ops.Options{
		Options:      plan.Options{Grace: plan.DefaultGrace, Force: options.Force},
		AllowRestart: options.AllowRestart,
		AllowRun:     options.AllowRun,
		AllowAll:     options.AllowDataLoss,
		Without:      options.Without,
		Drover:       cmp.Or(options.Drover, "drover"),
		Ask:          options.ask,
		Report: func(event ops.Event) {
			show(event)
			if public, ok := eventOf(event); ok && options.OnEvent != nil {
				options.OnEvent(public)
			}
		},
	}
}

func (options Options) ask(ctx context.Context, question ops.Question) error {
	if options.Consent != nil && options.Consent(ctx, previewOf(question.Plan)) {
		return ctx.Err() // the answer may have taken a long time
	}
	return fmt.Errorf("%s: %w", question.Effect, ErrNoConsent)
}
