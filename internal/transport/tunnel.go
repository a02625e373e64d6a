package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/session"
)

// tunnel carries any number of streams to one host over one SSH connection. It logs in on first use, and again if the connection is lost.
type tunnel struct {
	hop hop
	env session.Env

	mu     sync.Mutex
	master *master
	closed bool
}

func newTunnel(h hop, env session.Env) *tunnel { return &tunnel{hop: h, env: env} }

func (t *tunnel) client(ctx context.Context) (*ssh.Client, error) {
	m, err := t.login(ctx)
	if err != nil {
		return nil, err
	}
	return m.client, nil
}

// login returns a master that has logged in.
func (t *tunnel) login(ctx context.Context) (*master, error) {
	t.mu.Lock()
	if t.closed {
		t.mu.Unlock()
		return nil, fmt.Errorf("ssh to %s: %w", t.hop.host, net.ErrClosed)
	}
	if t.master == nil || t.master.alive.Err() != nil {
		t.master = startMaster(t.hop, t.env)
	}
	m := t.master
	t.mu.Unlock()

	select {
	case <-m.ready:
		return m, m.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *tunnel) close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.logOut()
}

// logOut closes the current SSH connection, if there is one.
func (t *tunnel) logOut() {
	t.mu.Lock()
	m := t.master
	t.mu.Unlock()
	if m != nil {
		m.stop()
		<-m.done
	}
}

// JumpError is a failure to reach the jump host. It says nothing about the guest behind it.
type JumpError struct{ Cause error }

func (e JumpError) Error() string { return e.Cause.Error() }
func (e JumpError) Unwrap() error { return e.Cause }

func (t *tunnel) forward(ctx context.Context, guest netip.AddrPort) (net.Conn, error) {
	client, err := t.client(ctx)
	if err != nil {
		return nil, JumpError{err}
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	channel, err := client.DialContext(ctx, "tcp", guest.String())
	if err == nil {
		return newStream(channel, channel, channel, net.TCPAddrFromAddrPort(guest)), nil
	}
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case !refused && ctx.Err() == nil:
		return nil, JumpError{t.connectionError(ctx, err)}
	case !refused: // A guest that does not answer looks the same.
		return nil, t.connectionError(ctx, err)
	case refusal.Reason == ssh.Prohibited:
		return nil, fault.Permanent("sshd on %s refuses to forward to %s", t.hop.host, guest).
			Try("allow it there with AllowTcpForwarding and PermitOpen, or set ssh.jump to none or to another host")
	}
	if strings.EqualFold(refusal.Message, syscall.ECONNREFUSED.Error()) { // The guest itself has answered.
		return nil, fmt.Errorf("connect to %s through %s: %w", guest, t.hop.host, syscall.ECONNREFUSED)
	}
	return nil, fmt.Errorf("connect to %s through %s: %s", guest, t.hop.host, refusal.Message)
}

// connectionError describes a failure of the SSH connection itself, as opposed to one of its streams.
func (t *tunnel) connectionError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("no answer through %s: %w", t.hop.host, ctx.Err())
	}
	return fmt.Errorf("the SSH connection to %s was lost (%w): check the network and the host", t.hop.host, err)
}

// stream wraps an SSH channel, to add deadlines and a Close that never blocks.
type stream struct {
	net.Conn
	channel io.Closer
	remote  net.Addr
}

func newStream(from io.Reader, to io.Writer, channel io.Closer, remote net.Addr) *stream {
	near, far := net.Pipe()
	// Each copy ends only when one side has closed. It then closes the other side.
	go func() {
		_, _ = io.Copy(far, from)
		far.Close()
	}()
	go func() {
		_, _ = io.Copy(to, far)
		channel.Close()
	}()
	return &stream{Conn: near, channel: channel, remote: remote}
}

func (s *stream) RemoteAddr() net.Addr { return s.remote }

func (s *stream) Close() error {
	// The copy closes the channel after it has sent the last bytes. The timer is for a peer that has stopped reading.
	time.AfterFunc(time.Second, func() { s.channel.Close() })
	return s.Conn.Close()
}
