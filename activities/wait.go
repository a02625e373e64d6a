package activities

import (
	"context"
	"errors"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
)

const (
	pollInterval = 200 * time.Millisecond
	// loginInterval is longer, since sshd penalises a source whose logins keep failing.
	loginInterval = 2 * time.Second
)

// WaitStep is the input of one attempt at a wait. The workflow repeats attempts until its deadline.
type WaitStep struct {
	Budget time.Duration `json:"budget"`
	// Last says that the deadline has passed, so that Reason should say all that is known.
	Last bool `json:"last,omitempty"`
	// Without names the machines that a balancer leaves out.
	Without []string `json:"without,omitempty"`
	Step
}

// Waited is how an attempt at a wait ended.
type Waited struct {
	Done bool `json:"done"`
	// Reason says why it is not done.
	Reason  string `json:"reason,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// waiter is an attempt at a wait.
type waiter struct {
	*machine
	warning string
}

// poll repeats check until it succeeds, fails for good or has used the budget.
func (a *Activities) poll(ctx context.Context, in WaitStep, check func(*waiter, context.Context) error) (Waited, error) {
	return a.pollFound(ctx, in, (*attempt).machine, check)
}

func (a *Activities) pollFound(ctx context.Context, in WaitStep, find finder, check func(*waiter, context.Context) error) (Waited, error) {
	return try(ctx, a, in.Run, "machine "+in.Machine, func(t *attempt) (Waited, error) {
		if err := t.checkLock(ctx); err != nil {
			return Waited{}, err
		}
		m, err := find(t, ctx, in.Machine)
		if err != nil {
			return Waited{}, err
		}
		w := &waiter{machine: m}
		budget, cancel := context.WithTimeout(ctx, in.Budget)
		defer cancel()
		for {
			err := check(w, budget)
			if err == nil || fault.IsPermanent(err) {
				return Waited{Done: err == nil, Warning: w.warning}, err
			}
			// An error that the end of the budget caused says nothing about the machine.
			if budget.Err() == nil {
				t.report(Status{Doing: err.Error()})
			}
			interval := pollInterval
			if errors.Is(err, guest.ErrLogin) {
				interval = loginInterval
			}
			if pause(budget, interval) != nil {
				return Waited{Reason: w.reason(ctx, in.Last)}, ctx.Err()
			}
		}
	})
}

// reason says what the wait is held up by.
func (w *waiter) reason(ctx context.Context, last bool) string {
	reason := w.status.Load().Doing
	if reason == "" {
		reason = "no answer"
	}
	if !last {
		return reason
	}
	if address, err := w.provider.FindAddress(ctx, w.self); err == nil && !address.IsValid() {
		reason += "; the hypervisor has not seen the guest on the network, so it did not boot, or a firewall there (ufw, Docker) drops its DHCP requests"
	}
	return reason
}
