package activities

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"syscall"
	"time"

	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
)

// WaitForAddress waits until the machine's address is known.
// If no later step would show that the guest is alive, it also waits until the guest appears on the network.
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
			return nil // The host's ARP table drops a guest that sends no traffic.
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

// answers reports whether any host responds on port 22 of the address. A refused connection counts as a response.
func (w *waiter) answers(ctx context.Context, address netip.Addr) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := w.provider.Dialer.Dial(ctx, netip.AddrPortFrom(address, guest.SSHPort))
	if err == nil {
		conn.Close()
	}
	return err == nil || errors.Is(err, syscall.ECONNREFUSED)
}

// WaitForSSH waits until an SSH login succeeds. It verifies the host key.
func (a *Activities) WaitForSSH(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		return w.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			// sshd accepts the key some time before it lets the user run commands.
			if _, err := client.BootID(); err != nil {
				return err
			}
			return w.mark(ctx, state, func(p *record.Progress) { p.Answered = true })
		})
	})
}

// Reboot restarts the guest exactly once. It records the current boot ID first, so that a retry does not reboot the guest again.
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
