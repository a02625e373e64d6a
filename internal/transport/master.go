package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/session"
)

// loginTimeout is long enough for a chain of jump hosts, or for the user to touch a hardware key.
const loginTimeout = time.Minute

// aliveInterval is how often ssh asks a quiet host for a sign of life. ssh gives up after 12 intervals, which is a minute.
// A shorter limit drops hosts that are only busy: sshd does not answer at all while PAM and systemd open the user's session.
const aliveInterval = 5 * time.Second

// superviseScript runs a command ($2...) until standard input closes. The kernel closes it when Drover exits, even after a crash.
// The script then removes a folder ($1) and kills its own process group, which has ssh and any ProxyCommand.
const superviseScript = `exec 3<&0 </dev/null
dir=$1; shift
{ read -r _ <&3; rm -rf "$dir"; kill 0; } >/dev/null 2>&1 &
exec "$@" 3<&-`

// masterOptions override the ssh_config settings that would make ssh prompt, go to the background, hide its errors,
// or do anything other than carry streams.
var masterOptions = []string{
	"-N", "-T", "-a", "-x",
	"-o", "BatchMode=yes", "-o", "ControlMaster=yes", "-o", "ControlPersist=no", "-o", "ClearAllForwardings=yes",
	"-o", "RemoteCommand=none", "-o", "PermitLocalCommand=no", "-o", "LogLevel=INFO",
	"-o", "ConnectTimeout=15", "-o", "ServerAliveCountMax=11",
}

// master is one ssh process that runs as a control master (see ControlMaster in ssh_config).
type master struct {
	// ready closes once client or err is set.
	ready  chan struct{}
	client *ssh.Client
	err    error
	// control is the path of the control socket, in a private folder.
	control string
	// alive is cancelled when the connection can no longer be used. stop cancels it.
	alive context.Context
	stop  context.CancelFunc
	// done closes when the process has ended and its folder is removed.
	done chan struct{}
}

func startMaster(h hop, env session.Env) *master {
	m := &master{ready: make(chan struct{}), done: make(chan struct{})}
	m.alive, m.stop = context.WithCancel(context.Background())
	go func() {
		defer close(m.done)
		err := m.run(h, env)
		m.stop()
		if m.client == nil {
			m.err = err
			close(m.ready)
		}
	}()
	return m
}

// run runs ssh until it exits, and returns the reason why it exited.
func (m *master) run(h hop, env session.Env) error {
	// Use /tmp, because a socket's path is limited to about 100 bytes and $TMPDIR may be too long.
	dir, err := os.MkdirTemp("/tmp", "drover-ssh-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	m.control = filepath.Join(dir, "control")

	alive := fmt.Sprintf("ServerAliveInterval=%.0f", cmp.Or(h.aliveInterval, aliveInterval).Seconds())
	args := slices.Concat([]string{"-c", superviseScript, "sh", dir, h.program, "-S", m.control, "-o", alive}, masterOptions, h.login())
	cmd := exec.CommandContext(m.alive, "/bin/sh", args...)
	output := &tail{}
	cmd.Env, cmd.Stderr, cmd.WaitDelay = env.List(), output, 200*time.Millisecond
	// BatchMode does not apply to the ssh that ProxyJump starts. A new session has no terminal, so that ssh cannot prompt either.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	cmd.Cancel = stdin.Close
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // Its status and output are read below.
		m.stop()
	}()

	if m.client = m.attach(); m.client != nil {
		close(m.ready)
		_ = m.client.Wait() // The error does not matter: the next caller connects again.
	}
	m.stop()
	<-exited
	if status := cmd.ProcessState.ExitCode(); status == 126 || status == 127 {
		return fault.Permanent("cannot run %s to reach %s", h.program, h.host).Try("install the OpenSSH client, or give its path with command= in the URI")
	}
	return h.explain(output.String())
}

// attach waits for the control socket, which ssh opens once it has logged in. It returns nil if ssh ends first or takes too long.
func (m *master) attach() *ssh.Client {
	ctx, cancel := context.WithTimeout(m.alive, loginTimeout)
	defer cancel()
	for {
		if client, err := dialControl(ctx, m.control); err == nil {
			context.AfterFunc(m.alive, func() { client.Close() })
			return client
		}
		if clock.Sleep(ctx, 10*time.Millisecond) != nil {
			return nil
		}
	}
}

func dialControl(ctx context.Context, control string) (*ssh.Client, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", control)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	conn, channels, requests, err := ssh.NewControlClientConn(socket)
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("attach to ssh: %w", err)
	}
	client := ssh.NewClient(conn, channels, requests)
	// The login is complete only when sshd answers a request. It refuses this one, and so starts nothing.
	_, _, err = client.OpenChannel("ping@drover", nil)
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); err != nil && !refused {
		client.Close()
		return nil, fmt.Errorf("wait for sshd: %w", err)
	}
	return client, nil
}

// tail keeps the last few kilobytes written to it.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-8192):]
	return len(p), nil
}

func (t *tail) String() string { return string(t.kept) }
