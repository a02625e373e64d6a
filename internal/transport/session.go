package transport

import (
	"context"
	"errors"
	"net"

	"golang.org/x/crypto/ssh"
)

// This file runs commands through an SSH connection.

// remoteStatus runs a command and returns its exit status, or -1 if sshd refuses to open a session.
func remoteStatus(ctx context.Context, client *ssh.Client, command string) (int, error) {
	s, err := startSession(ctx, client, func(s *ssh.Session) error { return s.Start(command) })
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
		return -1, nil
	}
	if err != nil {
		return 0, err
	}
	err = awaitSession(ctx, s)
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	return 0, err
}

// awaitSession waits until a session's command or ctx ends, and closes the session.
func awaitSession(ctx context.Context, s *ssh.Session) error {
	defer s.Close()
	done := make(chan error, 1)
	go func() { done <- s.Wait() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// remoteStream runs a command and returns its standard input and output.
func remoteStream(ctx context.Context, client *ssh.Client, command string) (net.Conn, error) {
	var conn net.Conn
	_, err := startSession(ctx, client, func(s *ssh.Session) error {
		to, errIn := s.StdinPipe()
		from, errOut := s.StdoutPipe()
		if err := errors.Join(errIn, errOut, s.Start(command)); err != nil {
			return err
		}
		conn = newStream(from, to, s, client.RemoteAddr())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// startSession opens a session and starts it, and gives up when ctx ends. x/crypto takes no context for either step.
func startSession(ctx context.Context, client *ssh.Client, start func(*ssh.Session) error) (*ssh.Session, error) {
	type outcome struct {
		session *ssh.Session
		err     error
	}
	done := make(chan outcome)
	go func() {
		s, err := client.NewSession()
		if err == nil {
			err = start(s)
		}
		abandoned := false
		select {
		case done <- outcome{s, err}:
		case <-ctx.Done():
			abandoned = true
		}
		if s != nil && (abandoned || err != nil) {
			s.Close()
		}
	}()
	select {
	case o := <-done:
		return o.session, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
