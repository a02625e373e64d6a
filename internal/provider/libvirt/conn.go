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

	"github.com/drover-vm/drover/internal/transport"
)

// maxConns bounds the calls in flight. Each call has a connection to itself, so that closing the
// socket, the only way to stop one, harms no other, and so that streams never share.
const maxConns = 8

// conn is a connection to libvirt.
type conn struct {
	*golibvirt.Libvirt
	socket *watchedSocket
	// spent keeps the connection from being used again.
	spent atomic.Bool
}

// watchedSocket notes when bytes last moved, and whether it has broken.
type watchedSocket struct {
	net.Conn
	active atomic.Int64
	broken atomic.Bool
}

func (s *watchedSocket) touch() { s.active.Store(time.Now().UnixNano()) }

func (s *watchedSocket) note(n int, err error) (int, error) {
	s.touch()
	if err != nil {
		s.broken.Store(true)
	}
	return n, err
}

func (s *watchedSocket) Read(b []byte) (int, error)  { return s.note(s.Conn.Read(b)) }
func (s *watchedSocket) Write(b []byte) (int, error) { return s.note(s.Conn.Write(b)) }

func (s *watchedSocket) Close() error {
	s.broken.Store(true)
	return s.Conn.Close()
}

// Dial hands the open socket to go-libvirt.
func (s *watchedSocket) Dial() (net.Conn, error) { return s, nil }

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
	if p.closed || c.spent.Load() || c.socket.broken.Load() {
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
	c := &conn{Libvirt: golibvirt.NewWithDialer(socket), socket: socket}
	_, err = guard(ctx, c, p.quick, func(c *conn) (struct{}, error) {
		return struct{}{}, c.ConnectToURI(golibvirt.QEMUSystem)
	})
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("connect to %s: %w", p.uri, classify(err))
	}
	return c, nil
}

// ask runs work on a connection of its own, and gives up when libvirt is silent for longer than patience.
func ask[T any](ctx context.Context, p *Provider, patience time.Duration, work func(*conn) (T, error)) (T, error) {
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
	result, err := guard(ctx, c, patience, work)
	if errors.Is(err, errSilent) || taintsConnection(err) {
		c.spent.Store(true)
		p.pool.dropIdle() // each of them would fail alike
	}
	return result, classify(err)
}

// do is ask for work that has no result.
func (p *Provider) do(ctx context.Context, patience time.Duration, work func(*conn) error) error {
	_, err := ask(ctx, p, patience, func(c *conn) (struct{}, error) { return struct{}{}, work(c) })
	return err
}

// guard gives go-libvirt's calls, which have no deadline, a context and a watchdog.
func guard[T any](ctx context.Context, c *conn, patience time.Duration, work func(*conn) (T, error)) (T, error) {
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
	watchdog := time.NewTicker(min(patience/4, 250*time.Millisecond))
	defer watchdog.Stop()
	for {
		select {
		case o := <-done:
			if o.err != nil && c.socket.broken.Load() && errorCode(o.err) == 0 {
				return none, errLost
			}
			return o.result, o.err
		case <-ctx.Done():
			c.socket.Close()
			return none, ctx.Err()
		case <-watchdog.C:
			silence := time.Since(time.Unix(0, c.socket.active.Load()))
			// A call that began just as the socket broke may never be woken.
			if c.socket.broken.Load() && silence > time.Second {
				return none, errLost
			}
			if silence > patience {
				c.socket.Close()
				return none, fmt.Errorf("%w for %s", errSilent, patience)
			}
		}
	}
}
