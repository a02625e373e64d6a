package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/transport"
)

const (
	// guestSilence is how long a guest may leave a login or a keep-alive message unanswered. A busy guest can need most of it.
	guestSilence      = time.Minute
	keepAliveInterval = 5 * time.Second
	// cleanUpTime is how long a connection stays open after Ctrl-C, to stop a command or to delete a temporary file.
	cleanUpTime = 5 * time.Second
)

// logIn logs in to a machine for one of the user's commands. An imported machine gets the user's own ssh and keys.
// The connection ends when the caller calls logOut, when the guest stops answering, or cleanUpTime after ctx ends.
func (s Existing) logIn(ctx context.Context, m *record.Machine) (client *guest.Client, logOut func(), err error) {
	connection, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	attempt, cancel := context.WithTimeout(ctx, guestSilence)
	defer cancel()
	loggedIn := context.AfterFunc(attempt, hangUp)
	client, err = s.connect(connection, m)
	if !loggedIn() {
		err = fmt.Errorf("%w: %w", guest.ErrNoAnswer, attempt.Err())
	}
	if errors.Is(err, guest.ErrNoAnswer) && !fault.IsPermanent(err) {
		err = fault.Permanent("%w", err).Try("wait until it has booted, or look at it with `drover console %s`", m.Hostname)
	}
	if err != nil {
		hangUp()
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(cleanUpTime, hangUp) })
	return client, func() {
		stop()
		client.Close()
		hangUp()
	}, nil
}

func (s Existing) connect(ctx context.Context, m *record.Machine) (*guest.Client, error) {
	if m.Adopted == nil {
		client, err := s.Login(ctx, m)
		if err == nil {
			client.KeepAlive(keepAliveInterval, guestSilence)
		}
		return client, err
	}
	address, err := s.FindAddress(ctx, m)
	if err != nil {
		return nil, err
	}
	conn, err := transport.LoginWithOpenSSH(ctx, s.TargetOf(m), session.Current(), m.Adopted.User, address) // ssh sends its own keep-alive messages
	if err != nil {
		return nil, err
	}
	return guest.Over(conn, m.Adopted.User), nil
}

// failureOn converts an error to the failures of one machine.
func failureOn(machine, step string, err error) Failures {
	failures := FailuresOf(err)
	for i := range failures {
		failures[i].Machine, failures[i].Step = machine, step
	}
	return failures
}
