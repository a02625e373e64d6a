package ops

import (
	"context"
	"net/netip"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// reconnectInterval is the pause before each attempt to log in again.
const reconnectInterval = 2 * time.Second

// guestLogin is a forwarder's SSH connection. address is the guest's own address, if the record has it.
type guestLogin struct {
	*guest.Client
	address netip.Addr
	logOut  func()
}

func (f *forwarder) logIn(ctx context.Context, m *record.Machine) (guestLogin, error) {
	client, logOut, err := f.stack.logIn(ctx, m)
	return guestLogin{client, m.NICs[0].Address, logOut}, err
}

// stayLoggedIn shares a login with the local connections, and replaces it whenever it ends.
func (f *forwarder) stayLoggedIn(ctx context.Context, login guestLogin) (err error) {
	for {
		if f.share(ctx, login); ctx.Err() != nil {
			return ctx.Err()
		}
		f.notice("Lost the connection to %s. Waiting for it to come back.", f.hostname)
		if login, err = f.reconnect(ctx); err != nil {
			return err
		}
		f.notice("Connected to %s again.", f.hostname)
	}
}

// share returns when the login or ctx has ended.
func (f *forwarder) share(ctx context.Context, login guestLogin) {
	defer login.logOut()
	ctx, lost := context.WithCancel(ctx)
	go func() {
		login.Wait()
		lost()
	}()
	for {
		select {
		case f.logins <- login:
		case <-ctx.Done():
			return
		}
	}
}

// reconnect tries to log in until that works, or the machine has left its stack. It reports each new reason for a failure.
func (f *forwarder) reconnect(ctx context.Context) (guestLogin, error) {
	reported := map[string]bool{}
	for {
		if err := clock.Sleep(ctx, reconnectInterval); err != nil {
			return guestLogin{}, err
		}
		m, err := f.reload(ctx)
		if err == nil && m == nil {
			return guestLogin{}, fault.Permanent("%s has been removed", f.hostname)
		}
		if err == nil {
			var login guestLogin
			if login, err = f.logIn(ctx, m); err == nil {
				return login, nil
			}
		}
		if reason := err.Error(); !reported[reason] && ctx.Err() == nil {
			reported[reason] = true
			f.notice("  %s", reason)
		}
	}
}

// reload reads the stack again, because a machine that was replaced has a new host key. The machine is nil if it is gone.
func (f *forwarder) reload(ctx context.Context) (*record.Machine, error) {
	p := f.stack.Provider
	rec, secret, err := p.Store.Load(ctx, f.stack.Record.Stack)
	if err != nil || rec == nil || rec.Machine(f.hostname) == nil {
		return nil, err
	}
	f.stack.Stack = &live.Stack{Provider: p, Record: rec, Secret: secret}
	return provider.CurrentMachine(ctx, p.Driver, rec.Machine(f.hostname))
}
