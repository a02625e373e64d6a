package activities

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

const (
	// sshIdleTimeout is how long an unused connection stays open for the machine's next attempt or step.
	sshIdleTimeout = 5 * time.Second
	// powerInterval is how often withSSH checks that the machine is still running. The connection does not show when it stops.
	powerInterval = 3 * time.Second
)

// sshConn is an SSH connection that several steps reuse. On a slow guest, a new login for each step would take most of the time.
type sshConn struct {
	*guest.Client
	disconnect context.CancelFunc
}

// sshPool holds the idle connections, by machine UUID.
type sshPool struct{ idle sync.Map }

func (p *sshPool) keep(uuid string, kept *sshConn) {
	p.idle.Store(uuid, kept)
	time.AfterFunc(sshIdleTimeout, func() {
		if p.idle.CompareAndDelete(uuid, kept) {
			kept.disconnect()
		}
	})
}

func (m *machine) connect(ctx context.Context, state provider.State) (sshConn, error) {
	if kept, ok := m.sshPool.idle.LoadAndDelete(m.self.UUID); ok {
		return *kept.(*sshConn), nil
	}
	connCtx, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, disconnect)()
	client, err := m.login(connCtx, live.Address(m.self, state), state.Progress)
	if err != nil {
		disconnect()
	}
	return sshConn{client, disconnect}, err
}

// login logs in to the machine. After failed logins it first waits, so that sshd does not lock this host out.
func (m *machine) login(ctx context.Context, address netip.Addr, progress record.Progress) (*guest.Client, error) {
	if err := m.contacts.awaitRoom(ctx, address, loginPenalty); err != nil {
		return nil, err
	}
	client, err := m.live.Connect(ctx, m.self, address, progress)
	if errors.Is(err, guest.ErrLogin) {
		m.contacts.penalise(address, loginPenalty)
	}
	return client, err
}

// admit lets this worker through the stack's own security group.
// The worker may be on a different host from the one that created the machine.
func (m *machine) admit(ctx context.Context) error {
	groups, ok := m.provider.Driver.(provider.SecurityGroups)
	if _, done := m.admitted.Load(m.self.UUID); done || !ok {
		return nil
	}
	err := groups.Admit(ctx, m.live.Record, m.self)
	if err == nil {
		m.admitted.Store(m.self.UUID, true)
	}
	return err
}

// withSSH calls work with an SSH connection to the machine, which must be running. It closes the connection if the machine stops.
func (m *machine) withSSH(ctx context.Context, work func(*guest.Client, provider.State) error) error {
	state, err := m.running(ctx)
	if err != nil {
		return err
	}
	conn, err := m.connect(ctx, state)
	if err != nil {
		return err
	}
	watched, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for clock.Sleep(watched, powerInterval) == nil {
			if _, err := m.running(watched); fault.IsPermanent(err) {
				stop()
			}
		}
	}()
	stillConnected := context.AfterFunc(watched, conn.disconnect)
	err = work(conn.Client, state)
	if stillConnected() && !conn.Lost() {
		m.sshPool.keep(m.self.UUID, &conn)
	} else {
		conn.disconnect()
	}
	return err
}
