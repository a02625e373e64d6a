package activities

import (
	"context"

	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// cleanupStage is how far this worker knows that the cleaning of a builder has got. Its zero value means that it knows nothing.
type cleanupStage int

const (
	cleanupNotBegun cleanupStage = iota + 1
	cleanupBegun
	cleanupDone
)

// CleanBuilder removes the identity of a builder's guest. That also removes Drover's login, so an attempt that was cut short cannot be
// finished or checked. The bake must then start over.
func (a *Activities) CleanBuilder(ctx context.Context, in Step) error {
	return a.changeMachine(ctx, in, func(m *machine) error {
		state, err := m.provider.Driver.Inspect(ctx, m.self)
		switch {
		case err != nil || state.Progress.Cleaned:
			return err
		case m.cleanup == cleanupDone:
		case state.Progress.Cleaning && m.cleanup != cleanupNotBegun:
			return startOver("the cleaning of the machine was interrupted")
		default:
			if err := m.clean(ctx); err != nil {
				return err
			}
		}
		return m.mark(ctx, state, func(p *record.Progress) { p.Cleaning, p.Cleaned = true, true })
	})
}

func (m *machine) clean(ctx context.Context) error {
	timeout := m.want.Profile.Readiness.Timeout
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := m.admit(ctx); err != nil {
		return err
	}
	err := m.withSSH(bounded, func(client *guest.Client, state provider.State) error {
		// A connection that an earlier step has left may be dead. Find that out while the step can still be retried.
		if _, err := client.BootID(); err != nil {
			return err
		}
		m.cleanup = cleanupNotBegun
		if err := m.mark(ctx, state, func(p *record.Progress) { p.Cleaning = true }); err != nil {
			return err
		}
		m.cleanup = cleanupBegun
		return client.Clean(m.self.User, m.self.Hostname)
	})
	switch {
	case err == nil:
		m.cleanup = cleanupDone
	case bounded.Err() != nil && ctx.Err() == nil:
		return fault.Permanent("not done after %s", timeout).Try("a service that the bake has started may not stop; raise `timeout` if the guest is only slow")
	}
	return err
}

// startOver returns the error after which only a new builder can make a whole layer.
func startOver(why string) error {
	return temporal.NewNonRetryableApplicationError(why, StartOver, nil, []Failure{{Cause: why, Remedy: "run the same command again"}})
}
