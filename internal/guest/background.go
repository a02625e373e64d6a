package guest

import (
	"bytes"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"
)

// background is a script that runs while the caller does something else.
type background struct {
	session *ssh.Session
	// stderr and err may be read once ended is closed.
	stderr bytes.Buffer
	err    error
	ended  chan struct{}
}

// startAsRoot is like sudo, but does not wait.
func (c *Client) startAsRoot(script string, args ...string) (*background, error) {
	session, err := c.ssh.NewSession()
	if err != nil {
		return nil, fmt.Errorf("open an SSH session: %w", err)
	}
	b := &background{session: session, ended: make(chan struct{})}
	session.Stdin, session.Stderr = scriptInput(script, args), &b.stderr
	go func() {
		b.err = session.Run(c.rootShell())
		close(b.ended)
	}()
	return b, nil
}

func (b *background) hasEnded() bool {
	select {
	case <-b.ended:
		return true
	default:
		return false
	}
}

// wait pauses between two looks at a job, and reports whether the script that launched the job has ended. b is nil if the job was only found.
// There is no pause once that script ends, since the job has usually ended too.
func (b *background) wait(pause time.Duration, wasRunning bool) (ended bool) {
	if b == nil || b.hasEnded() {
		if wasRunning {
			time.Sleep(pause)
		}
		return true
	}
	select {
	case <-b.ended:
	case <-time.After(pause):
	}
	return b.hasEnded()
}

func (b *background) whyNotStarted() error {
	if b.hasEnded() && b.err != nil {
		return fmt.Errorf("the guest could not start it: %w: %s", b.err, lastLines(b.stderr.String()))
	}
	return errNotStarted
}
