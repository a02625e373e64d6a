package activities

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"syscall"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
)

// WaitForAddress waits until the machine's address is known. Where no later step would show that the
// guest is alive, it also waits to see the guest on the network.
func (a *Activities) WaitForAddress(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		state, err := w.running(ctx)
		if err != nil {
			return err
		}
		assigned := w.self.NICs[0].Address
		if assigned.IsValid() && (w.want.Profile.Readiness.Wait != stack.WaitAddress || state.Progress.Ready || w.answers(ctx, assigned)) {
			return nil
		}
		found, err := w.provider.Driver.FindAddress(ctx, w.self)
		switch {
		case err != nil:
			return err
		case !found.IsValid() && !assigned.IsValid() && state.Progress.Ready && state.Progress.Address.IsValid():
			return nil // the host's ARP table forgets a quiet guest
		case !found.IsValid():
			return errors.New("the guest has no address yet")
		case !assigned.IsValid():
			return w.mark(ctx, state, func(p *record.Progress) { p.Address = found })
		case found != assigned:
			return fmt.Errorf("the guest has address %s, not %s", found, assigned)
		}
		return nil
	})
}

// answers reports whether anything is at the address. A refusal is an answer too.
func (w *waiter) answers(ctx context.Context, address netip.Addr) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := w.provider.Dialer.Dial(ctx, netip.AddrPortFrom(address, 22))
	if err == nil {
		conn.Close()
	}
	return err == nil || errors.Is(err, syscall.ECONNREFUSED)
}

// WaitForSSH waits for a login, with the host key verified.
func (a *Activities) WaitForSSH(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		return w.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			// sshd accepts the key a while before it lets the user in.
			if _, err := client.BootID(); err != nil {
				return err
			}
			return w.mark(ctx, state, func(p *record.Progress) { p.Answered = true })
		})
	})
}

// WaitForFirstBoot waits until cloud-init or Ignition has done its work, and records how that went.
func (a *Activities) WaitForFirstBoot(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		return w.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			if state.Progress.Failed != "" {
				return w.firstBootFailed(state.Progress.Failed)
			}
			w.report(Status{Doing: string(w.self.Guest) + " is at work"})
			if err := client.AwaitBoot(w.self.Guest, w.until); err != nil || state.Progress.Provisioned {
				return err
			}
			verdict, err := client.BootResult(w.self.Guest)
			if err != nil {
				return err
			}
			failure := w.redactor.Replace(verdict.Failure)
			if err := w.mark(ctx, state, func(p *record.Progress) { p.Provisioned, p.Failed = failure == "", failure }); err != nil {
				return err
			}
			if w.warning = verdict.Warning; failure != "" {
				return w.firstBootFailed(failure)
			}
			return nil
		})
	})
}

func (m *machine) firstBootFailed(why string) error {
	return fault.Permanent("%s", why).Try("look with `drover ssh %s`, mend the stack file, and run `drover up` to make the machine anew", m.self.Hostname)
}

// Reboot restarts the guest once. The boot that must end is recorded first, so that no retry ends another.
func (a *Activities) Reboot(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		return w.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			if state.Progress.Rebooted {
				return nil
			}
			boot, err := client.BootID()
			if err != nil {
				return err
			}
			if from := state.Progress.RebootFrom; from == "" || from == boot {
				if err := w.mark(ctx, state, func(p *record.Progress) { p.RebootFrom = boot }); err != nil {
					return err
				}
				w.report(Status{Doing: "the guest is shutting down"})
				if err := client.Reboot(boot); err != nil {
					return err
				}
				return errors.New("the guest is rebooting")
			}
			w.report(Status{Doing: "the guest is finishing its boot"})
			if err := client.AwaitBoot(w.self.Guest, w.until); err != nil {
				return err
			}
			return w.mark(ctx, state, func(p *record.Progress) { p.Rebooted = true })
		})
	})
}
