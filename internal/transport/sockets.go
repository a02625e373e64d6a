package transport

// This file reaches a hypervisor's own UNIX sockets and its shell, which a live migration needs.

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
)

// HasShell reports whether Run, DialSocket and ListenSocket work. With qemu+tls and qemu+tcp, only libvirt can be reached.
func (l *Link) HasShell() bool {
	return l.endpoint.scheme == schemeSSH || l.endpoint.scheme == schemeUnix
}

// Unencrypted reports whether the link's data crosses a network as it is.
func (l *Link) Unencrypted() bool { return l.endpoint.scheme == schemeTCP }

// Separate returns a link to the same hypervisor that has an SSH connection of its own, so that its traffic delays nothing else.
func (l *Link) Separate() *Link {
	other := &Link{endpoint: l.endpoint, env: l.env, socketDir: l.socketDir, pkiDir: l.pkiDir, selinuxMode: l.selinuxMode}
	if l.hypervisor != nil {
		other.hypervisor = newTunnel(l.hypervisor.hop, l.env)
	}
	return other
}

// Run runs a one-line sh script on the hypervisor, and returns the last line that it prints. A login script may print others.
func (l *Link) Run(ctx context.Context, script string, args ...string) (string, error) {
	words := append([]string{"sh", "-c", script, "sh"}, args...)
	var stdout, stderr bytes.Buffer
	var failure error
	if l.hypervisor == nil {
		cmd := exec.CommandContext(ctx, "/bin/sh", words[1:]...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if failure = cmd.Run(); ctx.Err() != nil {
			return "", ctx.Err()
		}
	} else {
		client, err := l.hypervisor.client(ctx)
		if err != nil {
			return "", err
		}
		s, err := startSession(ctx, client, func(s *ssh.Session) error {
			s.Stdout, s.Stderr = &stdout, &stderr
			return s.Start(shell.Join(words...))
		})
		if err == nil {
			err = awaitSession(ctx, s)
		}
		if _, exited := errors.AsType[*ssh.ExitError](err); err != nil && !exited {
			return "", l.hypervisor.connectionError(ctx, err)
		}
		failure = err
	}
	if failure != nil {
		return "", fault.Permanent("a command failed on the hypervisor: %s (%v)", strings.TrimSpace(stderr.String()), failure)
	}
	output := strings.TrimSpace(stdout.String())
	return output[strings.LastIndex(output, "\n")+1:], nil
}

// DialSocket connects to a UNIX socket of the hypervisor. The connection may not support deadlines.
func (l *Link) DialSocket(ctx context.Context, socket string) (net.Conn, error) {
	if l.hypervisor == nil {
		return dialer.DialContext(ctx, "unix", socket)
	}
	client, err := l.hypervisor.client(ctx)
	if err != nil {
		return nil, err
	}
	channel, err := client.DialContext(ctx, "unix", socket)
	if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
		return nil, l.hypervisor.socketRefused("connect to", socket)
	}
	if err != nil {
		return nil, l.hypervisor.connectionError(ctx, err)
	}
	return channel, nil
}

// ListenSocket makes a UNIX socket on the hypervisor. Over SSH, sshd listens until the link is closed, and leaves the socket's file.
func (l *Link) ListenSocket(ctx context.Context, socket string) (net.Listener, error) {
	if l.hypervisor == nil {
		return new(net.ListenConfig).Listen(ctx, "unix", socket)
	}
	m, err := l.hypervisor.login(ctx)
	if err != nil {
		return nil, err
	}
	// An attached client cannot listen on a remote UNIX socket. So ssh itself forwards it, to a socket in ssh's private folder.
	local := filepath.Join(filepath.Dir(m.control), rand.Text())
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", local)
	if err != nil {
		return nil, err
	}
	granted, err := requestForward(ctx, m.control, socket, local)
	if granted {
		return listener, nil
	}
	listener.Close()
	if err != nil {
		return nil, l.hypervisor.connectionError(ctx, err)
	}
	return nil, l.hypervisor.socketRefused("listen on", socket)
}

func (t *tunnel) socketRefused(action, socket string) error {
	return fault.Permanent("sshd on %s refuses to %s the socket %s", t.hop.host, action, socket).
		Try("set AllowStreamLocalForwarding and AllowTcpForwarding to yes there, or stop the machine before you move it")
}

// These are from OpenSSH's PROTOCOL.mux.
const (
	muxHello       = 0x00000001
	muxOpenForward = 0x10000006
	muxOK          = 0x80000001
	muxVersion     = 4
	muxRemote      = 2
	// muxUnixPort says that a host name is the path of a socket.
	muxUnixPort = 1<<32 - 2
)

type muxForward struct {
	Type, ID, Direction uint32
	Listen              string
	ListenPort          uint32
	Connect             string
	ConnectPort         uint32
}

// requestForward does what `ssh -O forward -R remote:local` does. That command would also open the forwards in the user's ssh_config.
func requestForward(ctx context.Context, control, remote, local string) (granted bool, err error) {
	conn, err := dialer.DialContext(ctx, "unix", control)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := exchange(conn, ssh.Marshal(struct{ Type, Version uint32 }{muxHello, muxVersion})); err != nil {
		return false, err
	}
	reply, err := exchange(conn, ssh.Marshal(muxForward{muxOpenForward, 1, muxRemote, remote, muxUnixPort, local, muxUnixPort}))
	return err == nil && reply == muxOK, err
}

// exchange sends a message to a control master, and returns the type of the next one that it receives.
func exchange(conn net.Conn, message []byte) (uint32, error) {
	if _, err := conn.Write(ssh.Marshal(struct{ Message []byte }{message})); err != nil {
		return 0, err
	}
	var reply struct{ Length, Type uint32 }
	if err := binary.Read(conn, binary.BigEndian, &reply); err != nil {
		return 0, fmt.Errorf("read the answer of ssh: %w", err)
	}
	_, err := io.CopyN(io.Discard, conn, int64(reply.Length)-4)
	return reply.Type, err
}
