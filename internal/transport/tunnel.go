package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/session"
)

// tunnel carries any number of streams to one host over one SSH login, made when first needed and again when lost.
type tunnel struct {
	hop hop
	env session.Env

	mu     sync.Mutex
	master *master
	closed bool
}

func newTunnel(h hop, env session.Env) *tunnel { return &tunnel{hop: h, env: env} }

func (t *tunnel) client(ctx context.Context) (*ssh.Client, error) {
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
		return m.client, m.err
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

// logOut ends the present login, if there is one.
func (t *tunnel) logOut() {
	t.mu.Lock()
	m := t.master
	t.mu.Unlock()
	if m != nil {
		m.stop()
		<-m.gone
	}
}

func (t *tunnel) forward(ctx context.Context, guest netip.AddrPort) (net.Conn, error) {
	client, err := t.client(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	channel, err := client.DialContext(ctx, "tcp", guest.String())
	if err == nil {
		return newStream(channel, channel, channel, net.TCPAddrFromAddrPort(guest)), nil
	}
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case !refused:
		return nil, t.lost(ctx, err)
	case refusal.Reason == ssh.Prohibited:
		return nil, fault.Permanent("sshd on %s refuses to forward to %s", t.hop.host, guest).
			Try("allow it there with AllowTcpForwarding and PermitOpen, or set ssh.jump to none or to another host")
	}
	return nil, fmt.Errorf("connect to %s through %s: %s", guest, t.hop.host, refusal.Message)
}

// lost explains an error of the SSH connection itself.
func (t *tunnel) lost(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("no answer through %s: %w", t.hop.host, ctx.Err())
	}
	return fmt.Errorf("the SSH connection to %s was lost (%w): check the network and the host", t.hop.host, err)
}

// stream gives an SSH channel the deadlines that it lacks, and a Close that waits for no one.
type stream struct {
	net.Conn
	channel io.Closer
	remote  net.Addr
}

func newStream(from io.Reader, to io.Writer, channel io.Closer, remote net.Addr) *stream {
	near, far := net.Pipe()
	// A copy ends only when one side has closed, which the other then learns from the pipe.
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
	// The copy closes the channel once it has sent the last bytes, unless the peer has stopped reading.
	time.AfterFunc(time.Second, func() { s.channel.Close() })
	return s.Conn.Close()
}
