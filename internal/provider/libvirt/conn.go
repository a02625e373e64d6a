package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/transport"
)

// maxConns limits the number of concurrent calls. Each call has its own connection, for two reasons: the only way
// to cancel a call is to close its socket, which must not affect other calls, and streams must not share a connection.
const maxConns = 8

// conn is a connection to libvirt.
type conn struct {
	*golibvirt.Libvirt
	socket *watchedSocket
	// virsh writes the commands in remedies.
	virsh hostplan.Virsh
	// discard says that the connection must be closed after this call, and not returned to the pool.
	discard atomic.Bool
}

// watchedSocket records the time of its last read or write, and whether it has failed or been closed.
type watchedSocket struct {
	net.Conn
	lastActive atomic.Int64
	broken     atomic.Bool
	// onNextWrite, if it is set, is called once, with the next bytes that are written.
	onNextWrite atomic.Pointer[func([]byte)]
}

func (s *watchedSocket) touch() { s.lastActive.Store(time.Now().UnixNano()) }

func (s *watchedSocket) track(n int, err error) (int, error) {
	s.touch()
	if err != nil {
		s.broken.Store(true)
	}
	return n, err
}

func (s *watchedSocket) Read(b []byte) (int, error) { return s.track(s.Conn.Read(b)) }

func (s *watchedSocket) Write(b []byte) (int, error) {
	if observe := s.onNextWrite.Swap(nil); observe != nil {
		(*observe)(b)
	}
	return s.track(s.Conn.Write(b))
}

func (s *watchedSocket) Close() error {
	s.broken.Store(true)
	return s.Conn.Close()
}

// Dial hands the open socket to go-libvirt.
func (s *watchedSocket) Dial() (net.Conn, error) { return &replyFirst{Conn: s}, nil }

type connPool struct {
	link  *transport.Link
	slots chan struct{}

	mu     sync.Mutex
	idle   []*conn
	closed bool
}

func newConnPool(link *transport.Link) *connPool {
	return &connPool{link: link, slots: make(chan struct{}, maxConns)}
}

func (p *connPool) take() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		c := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if !c.socket.broken.Load() {
			return c
		}
		c.socket.Close()
	}
	return nil
}

func (p *connPool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || c.discard.Load() || c.socket.broken.Load() {
		c.socket.Close()
		return
	}
	p.idle = append(p.idle, c)
}

func (p *connPool) dropIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.socket.Close()
	}
	p.idle = nil
}

func (p *connPool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.dropIdle()
}

func (p *Provider) dial(ctx context.Context) (*conn, error) {
	raw, err := p.link.Libvirt(ctx)
	if err != nil {
		return nil, err
	}
	socket := &watchedSocket{Conn: raw}
	c := &conn{Libvirt: golibvirt.NewWithDialer(socket), socket: socket, virsh: hostplan.Virsh(p.uri)}
	_, err = withWatchdog(ctx, c, p.quickTimeout, func(c *conn) (struct{}, error) {
		return struct{}{}, c.ConnectToURI(golibvirt.QEMUSystem)
	})
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("connect to %s: %w", p.uri, p.classify(err))
	}
	return c, nil
}

// withConn runs work on a connection that no other call is using. It gives up if no data moves for longer than timeout.
func withConn[T any](ctx context.Context, p *Provider, timeout time.Duration, work func(*conn) (T, error)) (T, error) {
	var none T
	select {
	case p.pool.slots <- struct{}{}:
		defer func() { <-p.pool.slots }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	c := p.pool.take()
	if c == nil {
		var err error
		if c, err = p.dial(ctx); err != nil {
			return none, err
		}
	}
	defer p.pool.put(c)
	result, err := withWatchdog(ctx, c, timeout, work)
	if errors.Is(err, errTimeout) || needsNewConnection(err) {
		c.discard.Store(true)
		p.pool.dropIdle() // the idle connections would fail in the same way
	}
	return result, p.classify(err)
}

// do is like withConn, for work that returns no result.
func (p *Provider) do(ctx context.Context, timeout time.Duration, work func(*conn) error) error {
	_, err := withConn(ctx, p, timeout, func(c *conn) (struct{}, error) { return struct{}{}, work(c) })
	return err
}

// withWatchdog runs work, and closes the connection if ctx ends or no data moves for longer than timeout.
// go-libvirt's calls have no context or deadline of their own.
func withWatchdog[T any](ctx context.Context, c *conn, timeout time.Duration, work func(*conn) (T, error)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	type outcome struct {
		result T
		err    error
	}
	done := make(chan outcome, 1)
	c.socket.touch()
	go func() {
		result, err := work(c)
		done <- outcome{result, err}
	}()
	watchdog := time.NewTicker(min(timeout/4, 250*time.Millisecond))
	defer watchdog.Stop()
	for {
		select {
		case o := <-done:
			if o.err != nil && c.socket.broken.Load() && errorCode(o.err) == 0 {
				return none, errConnLost
			}
			return o.result, o.err
		case <-ctx.Done():
			c.socket.Close()
			return none, ctx.Err()
		case <-watchdog.C:
			silence := time.Since(time.Unix(0, c.socket.lastActive.Load()))
			// A call that started just as the socket broke may never return.
			if c.socket.broken.Load() && silence > time.Second {
				return none, errConnLost
			}
			if silence > timeout {
				c.socket.Close()
				return none, fmt.Errorf("%w for %s", errTimeout, timeout)
			}
		}
	}
}
