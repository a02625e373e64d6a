package guest

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/crypto/ssh"
)

// RunCommand gives a command line to the user's login shell, with no input, and returns its exit status.
// If ctx ends, the command gets SIGINT, as it would from Ctrl-C. RunCommand still waits until it has ended, or the connection has.
func (c *Client) RunCommand(ctx context.Context, command string, stdout, stderr io.Writer) (int, error) {
	session, err := c.ssh.NewSession()
	if err != nil {
		return 0, fmt.Errorf("open an SSH session: %w", err)
	}
	defer session.Close()
	session.Stdout, session.Stderr = stdout, stderr
	if err = session.Start(command); err == nil {
		defer context.AfterFunc(ctx, func() { _ = session.Signal(ssh.SIGINT) })()
		err = session.Wait()
	}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	if _, noStatus := errors.AsType[*ssh.ExitMissingError](err); noStatus {
		return 0, errors.New("the SSH connection was lost before the command ended")
	}
	return 0, err
}
