package activities

import (
	"context"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/provider"
)

const (
	// loginLinger is how long a login waits for the machine's next attempt or step.
	loginLinger = 5 * time.Second
	// powerInterval is how soon a visit notices that its machine has stopped, which the connection does not show.
	powerInterval = 3 * time.Second
)

// login is a connection that outlives a step. Logging in anew for each would take most of a slow guest's time.
type login struct {
	*guest.Client
	hangUp context.CancelFunc
}

// logins holds those that are not in use, by the machine's UUID.
type logins struct{ idle sync.Map }

func (l *logins) keep(uuid string, kept *login) {
	l.idle.Store(uuid, kept)
	time.AfterFunc(loginLinger, func() {
		if l.idle.CompareAndDelete(uuid, kept) {
			kept.hangUp()
		}
	})
}

func (m *machine) login(ctx context.Context, state provider.State) (login, error) {
	if kept, ok := m.logins.idle.LoadAndDelete(m.self.UUID); ok {
		return *kept.(*login), nil
	}
	life, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, hangUp)()
	client, err := m.live.Connect(life, m.self, live.Address(m.self, state))
	if err != nil {
		hangUp()
	}
	return login{client, hangUp}, err
}

// admit lets this worker through the stack's own security group. It may be on another host than the one that made the machine.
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

// withSSH does work on a connection to the running machine.
func (m *machine) withSSH(ctx context.Context, work func(*guest.Client, provider.State) error) error {
	state, err := m.running(ctx)
	if err != nil {
		return err
	}
	l, err := m.login(ctx, state)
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
	intact := context.AfterFunc(watched, l.hangUp)
	err = work(l.Client, state)
	if intact() && !l.Lost() {
		m.logins.keep(m.self.UUID, &l)
	} else {
		l.hangUp()
	}
	return err
}
