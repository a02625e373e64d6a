// Package guest talks to running machines: over SSH with a pinned host key, and through their ports.
package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/templates"
)

const dialTimeout = 5 * time.Second

// SSHPort is where Drover logs in to a guest.
const SSHPort = 22

// ErrNoAnswer means that no SSH server accepted the connection.
var ErrNoAnswer = errors.New("no answer on SSH")

// ErrLogin means that an SSH server answered, but the handshake failed: for example, its host key was wrong, or it rejected the
// login key.
var ErrLogin = errors.New("SSH login failed")

// Dialer connects to a port of a guest.
type Dialer func(context.Context, netip.AddrPort) (net.Conn, error)

// Login holds the credentials for logging in to a machine, and the host key that the machine must have.
type Login struct {
	Address netip.Addr
	User    string
	Key     ssh.Signer
	HostKey ssh.PublicKey
	// BootHostKey is accepted too, if it is set.
	BootHostKey ssh.PublicKey
}

// Client is an SSH connection.
type Client struct {
	ssh  *ssh.Client
	root bool
	stop func() bool
	// state is the guest's templates.StateFolder. files is nil until it is needed.
	state string
	files *rootFiles
	// lost is true after an SSH session has failed. A command that only exits with an error does not set it.
	lost bool
}

// Connect logs in. The connection, and every call on it, ends with ctx.
func Connect(ctx context.Context, dial Dialer, login Login) (*Client, error) {
	address := netip.AddrPortFrom(login.Address, SSHPort)
	conn, err := dial.withTimeout(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoAnswer, err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	session, channels, requests, err := ssh.NewClientConn(conn, address.String(), &ssh.ClientConfig{
		User:              login.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(login.Key)},
		HostKeyCallback:   login.checkHostKey,
		HostKeyAlgorithms: []string{login.HostKey.Type()},
	})
	if err != nil {
		stop()
		conn.Close()
		return nil, fmt.Errorf("%w as %s at %s: %s", ErrLogin, login.User, login.Address, strings.TrimPrefix(err.Error(), "ssh: handshake failed: ssh: "))
	}
	client := Over(ssh.NewClient(session, channels, requests), login.User)
	client.stop = stop
	return client, nil
}

// Over returns a client for a connection that is already logged in as the given user.
func Over(conn *ssh.Client, user string) *Client {
	return &Client{ssh: conn, root: user == "root", stop: func() bool { return false }, state: templates.StateFolder}
}

func (login Login) checkHostKey(host string, remote net.Addr, key ssh.PublicKey) error {
	if login.BootHostKey != nil && ssh.FixedHostKey(login.BootHostKey)(host, remote, key) == nil {
		return nil
	}
	return ssh.FixedHostKey(login.HostKey)(host, remote, key)
}

func (dial Dialer) withTimeout(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return dial(ctx, address)
}

// Close ends the connection.
func (c *Client) Close() error {
	c.stop()
	return c.ssh.Close()
}

// Wait returns when the connection has ended.
func (c *Client) Wait() { _ = c.ssh.Wait() }

// KeepAlive asks the guest for a sign of life at each interval, and closes the connection if an answer takes longer than limit.
// Without it, a connection through a jump host never notices that the guest has lost its power.
// It goes on until the connection ends, or until stop is called.
func (c *Client) KeepAlive(interval, limit time.Duration) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for err := error(nil); err == nil && clock.Sleep(ctx, interval) == nil; {
			silence := time.AfterFunc(limit, func() { c.ssh.Close() })
			_, _, err = c.ssh.SendRequest("keepalive@openssh.com", true, nil)
			silence.Stop()
		}
	}()
	return stop
}

// Lost reports whether the connection is broken, so that the caller must connect again.
func (c *Client) Lost() bool { return c.lost }

// commandResult is a command's exit status and output.
type commandResult struct {
	status         int
	stdout, stderr string
}

// run runs a POSIX shell script with arguments, whatever the user's login shell is. It returns an error only if the SSH session
// fails, and not for a non-zero exit status.
func (c *Client) run(script string, args ...string) (commandResult, error) {
	return c.exec(userShell, script, args)
}

// sudo is like run, but runs the script as root.
func (c *Client) sudo(script string, args ...string) (commandResult, error) {
	return c.exec(c.rootShell(), script, args)
}

const userShell = "sh -s --"

func (c *Client) rootShell() string { return c.asRoot(userShell) }

func (c *Client) asRoot(command string) string {
	if c.root {
		return command
	}
	return "sudo -n " + command
}

func (c *Client) exec(command, script string, args []string) (commandResult, error) {
	return c.runWithStdin(command, scriptInput(script, args))
}

// scriptInput returns a shell's input for a script and its arguments. On stdin, they stay out of the guest's process list and sudo's log.
func scriptInput(script string, args []string) io.Reader {
	set := shell.Join(append([]string{"set", "--"}, args...)...)
	// The braces make the shell read the whole script before it runs any of it.
	return strings.NewReader(set + "\n{\n" + script + "\n} </dev/null\n")
}

func (c *Client) runWithStdin(command string, input io.Reader) (commandResult, error) {
	session, err := c.ssh.NewSession()
	if err != nil {
		c.lost = true
		return commandResult{}, fmt.Errorf("open an SSH session: %w", err)
	}
	defer session.Close()
	var stdout, stderr bytes.Buffer
	session.Stdin = input
	session.Stdout, session.Stderr = &stdout, &stderr
	err = session.Run(command)
	result := commandResult{stdout: stdout.String(), stderr: stderr.String()}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok && exit.Signal() == "" {
		result.status = exit.ExitStatus()
	} else if err != nil {
		c.lost = true
		return result, fmt.Errorf("the SSH session was interrupted: %w", err)
	}
	return result, nil
}

// requireSuccess returns a command's output, or an error if it did not exit with 0.
func requireSuccess(result commandResult, err error) (string, error) {
	if err == nil && result.status != 0 {
		err = fmt.Errorf("a command in the guest exited with status %d: %s", result.status, lastLines(result.stderr))
	}
	return result.stdout, err
}

// lastLines returns the last 8 lines of a program's output, which usually say what went wrong.
func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-8):], "\n")
}
