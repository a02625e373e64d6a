package guest

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"
)

// Session is a shell or a command that the user runs in a guest, as with `drover ssh`.
type Session struct {
	// Command is empty for a shell.
	Command        string
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// Terminal asks for a terminal in the guest, if Stdin is one.
	Terminal bool
}

// Attach runs the session to its end, and returns the exit status of its command.
func (c *Client) Attach(s Session) (int, error) {
	session, err := c.ssh.NewSession()
	if err != nil {
		return 0, err
	}
	defer session.Close()
	session.Stdout, session.Stderr = s.Stdout, s.Stderr
	// Use a pipe: with session.Stdin, Wait would block for more input after the command has ended.
	stdin, err := session.StdinPipe()
	if err != nil {
		return 0, err
	}
	if fd := int(s.Stdin.Fd()); s.Terminal && term.IsTerminal(fd) {
		restore, err := mirrorTerminal(fd, session)
		if err != nil {
			return 0, err
		}
		defer restore()
	}
	if s.Command == "" {
		err = session.Shell()
	} else {
		err = session.Start(s.Command)
	}
	if err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.Copy(stdin, s.Stdin)
		stdin.Close()
	}()
	err = session.Wait()
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	return 0, err
}

// mirrorTerminal gives the session a terminal like the local one, which it puts in raw mode.
func mirrorTerminal(fd int, session *ssh.Session) (restore func(), err error) {
	width, height, err := term.GetSize(fd)
	if err != nil {
		return nil, err
	}
	if err := session.RequestPty(cmp.Or(os.Getenv("TERM"), "vt100"), height, width, nil); err != nil {
		return nil, err
	}
	state, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			if width, height, err := term.GetSize(fd); err == nil {
				_ = session.WindowChange(height, width)
			}
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
		_ = term.Restore(fd, state)
	}, nil
}
