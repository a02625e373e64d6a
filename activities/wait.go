package activities

import (
	"context"
	"errors"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
)

const (
	pollInterval = 200 * time.Millisecond
	// loginInterval is the longer pause after a failed login, because sshd penalises a client whose logins keep failing.
	loginInterval = 2 * time.Second
	// overtime is how long a running check may continue after its attempt's budget has ended.
	// Without it, a check on a slow guest would be cancelled every time. lastOvertime is the same for the last attempt.
	overtime, lastOvertime = 3 * time.Minute, 20 * time.Second
)

// WaitStep is the input of one attempt at a wait. The workflow repeats attempts until its deadline.
type WaitStep struct {
	Budget time.Duration `json:"budget"`
	// Last is true if the deadline has passed. The result's Reason should then include every known detail.
	Last bool `json:"last,omitempty"`
	// Without names the machines that a balancer leaves out.
	Without []string `json:"without,omitempty"`
	Step
}

// WaitResult is the result of one attempt at a wait.
type WaitResult struct {
	Done bool `json:"done"`
	// Reason says why the wait is not done.
	Reason  string `json:"reason,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// waiter is an attempt at a wait.
type waiter struct {
	*machine
	// until is when the attempt's budget ends.
	until   time.Time
	warning string
}

// poll repeats check until it succeeds, it returns a permanent error, or the budget ends.
func (a *Activities) poll(ctx context.Context, in WaitStep, check func(*waiter, context.Context) error) (WaitResult, error) {
	return a.pollWith(ctx, in, (*attempt).machine, check)
}

func (a *Activities) pollWith(ctx context.Context, in WaitStep, find finder, check func(*waiter, context.Context) error) (WaitResult, error) {
	return try(ctx, a, in.Run, "machine "+in.Machine, func(t *attempt) (WaitResult, error) {
		if err := t.checkLock(ctx); err != nil {
			return WaitResult{}, err
		}
		m, err := find(t, ctx, in.Machine)
		if err != nil {
			return WaitResult{}, err
		}
		if err := m.admit(ctx); err != nil {
			return WaitResult{}, err
		}
		w := &waiter{machine: m, until: time.Now().Add(in.Budget)}
		limit := w.until.Add(overtime)
		if in.Last {
			limit = w.until.Add(lastOvertime)
		}
		bounded, cancel := context.WithDeadline(ctx, limit)
		defer cancel()
		for {
			err := check(w, bounded)
			// If the provider's server asks for a delay, return, so that Temporal schedules the retry.
			if err == nil || fault.IsPermanent(err) || fault.RetryAfter(err) > 0 {
				return WaitResult{Done: err == nil, Warning: w.warning}, err
			}
			// Do not report an error that the attempt's own timeout caused: it says nothing about the machine.
			if bounded.Err() == nil && !errors.Is(err, guest.ErrBooting) {
				t.report(Status{Doing: err.Error()})
			}
			interval := pollInterval
			if errors.Is(err, guest.ErrLogin) {
				interval = loginInterval
			}
			if time.Now().After(w.until) || clock.Sleep(ctx, interval) != nil {
				return WaitResult{Reason: w.reason(ctx, in.Last)}, ctx.Err()
			}
		}
	})
}

// reason says why the wait has not finished.
func (w *waiter) reason(ctx context.Context, last bool) string {
	reason := w.status.Load().Doing
	if reason == "" {
		reason = "no answer"
	}
	if !last {
		return reason
	}
	if address, err := w.provider.Driver.FindAddress(ctx, w.self); err == nil && !address.IsValid() {
		reason += "; the hypervisor has not seen the guest on the network, so it did not boot, or a firewall there (ufw, Docker) drops its DHCP requests"
	}
	return reason
}
