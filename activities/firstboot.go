package activities

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/templates"
)

const (
	// A guest that will go down within powerChangeHorizon is not ready. One that goes down later is of use until then.
	// The horizon must exceed five minutes, since systemd refuses logins for that long before a shutdown.
	powerChangeHorizon = 10 * time.Minute
	// scheduleInterval is the pause between two looks at a reboot that is scheduled.
	scheduleInterval = 3 * time.Second
)

// WaitForFirstBoot waits until cloud-init or Ignition has finished, and records whether it succeeded.
// If the guest reboots itself during or just after its first boot, the wait lasts until the next boot has finished too.
// The wait also ends when first boot stops at a gate. Provisioning then waits for the rest of it.
func (a *Activities) WaitForFirstBoot(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		return w.explainFirstBoot(ctx, w.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			if w.self.BareSeed && state.Progress.Provisioned && state.Progress.Applied != nil { // Provisioning may follow, and would start it anyway.
				if err := client.UseSFTP(); err != nil {
					return err
				}
			}
			return w.checkFirstBoot(ctx, client, state, templates.BeforeUserScripts, templates.BeforeEnd)
		}))
	})
}

// explainFirstBoot improves the error of a look at first boot. The guest may have gone down before Drover could ask it.
func (w *waiter) explainFirstBoot(ctx context.Context, err error) error {
	// A halted guest still counts as running, so look once in each attempt.
	if errors.Is(err, errStopped) || errors.Is(err, guest.ErrNoAnswer) && time.Now().After(w.until) {
		return w.explainSilence(ctx, err)
	}
	return err
}

// explainSilence returns a better error than err if the console shows that the guest has halted or powered off.
func (w *waiter) explainSilence(ctx context.Context, err error) error {
	console, _ := w.provider.Driver.Console(ctx, w.self) // without a log, err stands
	mode := guest.LastPowerChange(console)
	if mode == "" {
		return err
	}
	state, inspectErr := w.provider.Driver.Inspect(ctx, w.self)
	firstBoot := !state.Progress.Provisioned // a `power_state` acts only once
	switch {
	case inspectErr != nil, len(console) == state.Progress.OldHalt: // The present boot has printed nothing yet.
	case mode == guest.Halt && firstBoot:
		return w.turnsItselfOff(mode, "has halted")
	case mode == guest.Halt && state.Power == provider.Running:
		return fault.Permanent("the guest has halted").Try("`drover stop --force` turns the stack's machines off, and `drover up` starts them again")
	case mode == guest.PowerOff && firstBoot && state.Power == provider.Stopped:
		return w.turnsItselfOff(mode, "has powered off")
	}
	return err
}

// oldHalt returns Progress.OldHalt for a machine that is about to start. Its console log goes on from the last boot, so a halt there must not count again.
func (m *machine) oldHalt(ctx context.Context, state provider.State) int {
	if state.Power != provider.Stopped {
		return state.Progress.OldHalt
	}
	console, _ := m.provider.Driver.Console(ctx, m.self) // without a log, no halt can be seen later
	if guest.LastPowerChange(console) != guest.Halt {
		return 0
	}
	return len(console)
}

// checkFirstBoot returns nil if first boot has succeeded, or waits at one of the gates.
func (w *waiter) checkFirstBoot(ctx context.Context, client *guest.Client, state provider.State, gates ...templates.Gate) error {
	if state.Progress.Failed != "" {
		return w.firstBootFailed(state.Progress.Failed)
	}
	if !state.Progress.Provisioned {
		if err := w.mark(ctx, state, func(p *record.Progress) { p.Answered = true }); err != nil {
			return err
		}
		state.Progress.Answered = true
	}
	if !w.bootOver {
		w.report(Status{Doing: string(w.self.Guest) + " is running"})
	}
	if err := client.AwaitBoot(w.self.Guest, w.until, gates...); errors.Is(err, guest.ErrAtGate) {
		return nil
	} else if err != nil || state.Progress.Provisioned {
		return err
	}
	result, err := client.BootResult(w.self.Guest)
	if err != nil {
		return err
	}
	// A boot that only looks unfinished may continue after a reboot.
	if w.warning = result.Warning; result.Failure == "" || result.Interrupted {
		if err := w.awaitPowerChange(ctx, client); err != nil {
			return err
		}
	}
	failure := w.redactor.Replace(result.Failure)
	if err := w.mark(ctx, state, func(p *record.Progress) { p.Provisioned, p.Failed = failure == "", failure }); err != nil || failure == "" {
		return err
	}
	return w.firstBootFailed(failure)
}

// awaitSteadyBoot returns nil once the guest has finished booting, and no command has left it about to go down.
func (w *waiter) awaitSteadyBoot(ctx context.Context, client *guest.Client) error {
	if err := client.AwaitBoot(w.self.Guest, w.until); err != nil {
		return err
	}
	if asked, err := client.JobMayHaveAskedForPowerChange(); !asked {
		return err
	}
	return w.awaitPowerChange(ctx, client)
}

// awaitPowerChange returns nil if the guest stays up. Otherwise it waits a little, and returns what the guest is about to do.
func (w *waiter) awaitPowerChange(ctx context.Context, client *guest.Client) error {
	change, err := client.PendingPowerChange()
	if w.bootOver = false; err != nil || change.Mode == "" {
		return err
	}
	verb := map[guest.PowerMode]string{guest.Reboot: "reboot", guest.PowerOff: "power off", guest.Halt: "halt"}[change.Mode]
	plan := fmt.Sprintf("will %s in %d min", verb, int((change.In + time.Minute - 1).Minutes()))
	switch {
	case change.Mode == guest.Undecided:
		w.bootOver = true
		return errors.New("cloud-init has not exited, and may be testing the condition of a `power_state`")
	case change.In == 0:
		w.report(Status{Doing: "the guest is going down"})
		client.AwaitDisconnect()
		if change.Mode == guest.Halt {
			return w.turnsItselfOff(change.Mode, "has halted")
		}
		return errors.New("the guest is going down")
	case change.In > powerChangeHorizon:
		w.warning = strings.TrimPrefix(w.warning+"; the guest "+plan+", and Drover does not wait for that", "; ")
		return nil
	case change.Mode != guest.Reboot:
		return w.turnsItselfOff(change.Mode, plan)
	}
	// Pause on this connection, since the guest refuses new logins just before a reboot.
	w.bootOver = true
	w.report(Status{Doing: "the guest " + plan})
	_ = clock.Sleep(ctx, min(scheduleInterval, time.Until(w.until)))
	return errors.New("the guest " + plan)
}

// turnsItselfOff is the error for a guest that cannot become ready, because it powers off or halts.
func (m *machine) turnsItselfOff(mode guest.PowerMode, what string) error {
	err := fault.Permanent("the guest %s, as it does if its user-data has a `power_state` with the mode %s", what, mode)
	const intended = "If it is meant to stay off, set `wait: started`"
	if mode == guest.Halt {
		return err.Try("remove that `power_state`, and run `drover replace %s`. %s", m.self.Hostname, intended)
	}
	return err.Try("once it is off, `drover up` starts it again. %s", intended)
}

func (m *machine) firstBootFailed(why string) error {
	return fault.Permanent("%s", why).Try("investigate with `drover ssh %s`, fix the stack file, and run `drover up` to recreate the machine", m.self.Hostname)
}
