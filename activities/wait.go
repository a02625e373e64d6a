package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
)

const (
	pollInterval = 200 * time.Millisecond
	// overtime is how long a running check may continue after its attempt's budget has ended.
	// Without it, a check on a slow guest would be cancelled every time.
	overtime = 3 * time.Minute
)

// WaitStep is the input of one attempt at a wait. The workflow repeats attempts until its deadline.
type WaitStep struct {
	Budget time.Duration `json:"budget"`
	// Limit is when even a running check ends, if that is before the overtime does. It is zero if there is no such limit.
	Limit time.Duration `json:"limit,omitempty"`
	// Last is true if the deadline has passed. The result's Reason should then include every known detail.
	Last bool `json:"last,omitempty"`
	// Without names the machines that a balancer leaves out.
	Without []string `json:"without,omitempty"`
	// Hosts names the hosts to which a gateway checks its tunnels.
	Hosts []string `json:"hosts,omitempty"`
	// Provisioning is the step that the activity Provision does.
	Provisioning templates.Step `json:"provisioning,omitzero"`
	Step
}

// WaitResult is the result of one attempt at a wait.
type WaitResult struct {
	Done bool `json:"done"`
	// Reason says why the wait is not done.
	Reason string `json:"reason,omitempty"`
	// Remedy is set if waiting longer is not the likely remedy.
	Remedy  string `json:"remedy,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// waiter is an attempt at a wait.
type waiter struct {
	*machine
	// until is when the attempt's budget ends.
	until   time.Time
	warning string
	// bootOver is true while the guest has finished booting, but may still reboot itself.
	bootOver bool
}

// poll repeats check until it succeeds, it returns a permanent error, or the budget ends.
func (a *Activities) poll(ctx context.Context, in WaitStep, check func(*waiter, context.Context) error) (WaitResult, error) {
	return a.pollWith(ctx, in, (*attempt).machine, check)
}

func (a *Activities) pollWith(ctx context.Context, in WaitStep, find finder, check func(*waiter, context.Context) error) (WaitResult, error) {
	return try(ctx, a, in.Run, "machine "+in.Machine, func(t *attempt) (_ WaitResult, err error) {
		if err := t.checkLock(ctx); err != nil {
			return WaitResult{}, err
		}
		ctx, gaveWay := t.whilePermitted(ctx)
		defer func() { err = cmp.Or(gaveWay(), err) }()
		m, err := find(t, ctx, in.Machine)
		if err != nil {
			return WaitResult{}, err
		}
		if err := m.admit(ctx); err != nil {
			return WaitResult{}, err
		}
		w := &waiter{machine: m, until: time.Now().Add(in.Budget)}
		limit := w.until.Add(overtime)
		if in.Limit > 0 && in.Limit < in.Budget+overtime {
			limit = time.Now().Add(in.Limit)
		}
		bounded, cancel := context.WithDeadline(ctx, limit)
		defer cancel()
		if in.Last { // The overtime is for a guest that answers.
			bounded = withDialDeadline(bounded, w.until)
		}
		for {
			err := check(w, bounded)
			// If the provider's server asks for a delay, return, so that Temporal schedules the retry.
			if err == nil || fault.IsPermanent(err) || fault.RetryAfter(err) > 0 {
				return WaitResult{Done: err == nil, Warning: w.warning}, err
			}
			// Do not report an error that the attempt's own timeout caused: it says nothing about the machine.
			if bounded.Err() == nil && !errors.Is(err, guest.ErrBooting) {
				t.report(Status{Doing: err.Error()})
			} else if t.status.Load().Doing == "" && (errors.Is(err, guest.ErrNoAnswer) || errors.Is(err, guest.ErrLogin)) {
				t.report(Status{Doing: guest.ErrNoAnswer.Error()})
			}
			interval := pollInterval
			if errors.Is(err, guest.ErrLogin) {
				interval = loginInterval
			}
			if time.Now().After(w.until) || clock.Sleep(bounded, interval) != nil {
				return WaitResult{Reason: w.reason(ctx, in.Last), Remedy: w.remedy(err)}, ctx.Err()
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
	if !last || !w.neverSeen(ctx) {
		return reason
	}
	reason += "; the hypervisor has not seen the guest on the network, so it did not boot, or "
	if w.want.Profile != nil && w.want.Profile.FirstBoot.Addressing == stack.Static {
		return reason + "it did not set up its static address"
	}
	return reason + "a firewall there (ufw, Docker) drops its DHCP requests"
}

// remedy returns advice for a wait whose last check failed with err, or "" for the usual advice.
func (w *waiter) remedy(err error) string {
	if errors.Is(err, guest.ErrLogin) && strings.Contains(w.status.Load().Doing, guest.ErrLogin.Error()) {
		return fmt.Sprintf("`drover logs %[1]s` shows whether its first boot has set up the login. `drover up` waits again, and `drover replace %[1]s` recreates the machine", w.self.Hostname)
	}
	return ""
}

// neverSeen reports whether the guest has given no sign of life, in this run or an earlier one.
// The hypervisor alone cannot tell: it knows no address of a guest that has a static one, or whose lease has ended.
func (w *waiter) neverSeen(ctx context.Context) bool {
	state, err := w.provider.Driver.Inspect(ctx, w.self)
	if p := state.Progress; err != nil || p.Answered || p.Provisioned || p.Failed != "" || p.Address.IsValid() || w.contacts.hasAnswered(live.Address(w.self, state)) {
		return false
	}
	address, err := w.provider.Driver.FindAddress(ctx, w.self)
	return err == nil && !address.IsValid()
}
