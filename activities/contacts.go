package activities

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/provider"
)

// Since OpenSSH 9.8, sshd adds up penalties for each client address, which run down in real time. Above 15 seconds, it refuses
// that address, and so the user's own logins too. These are its defaults.
const (
	// loginPenalty is for a failed login, and connectPenalty for a connection that tries none.
	loginPenalty, connectPenalty = 5 * time.Second, time.Second
	// maxPenalty is the most that Drover runs up. It leaves room for one failure of the user's.
	maxPenalty = 10 * time.Second
	// loginInterval is the least pause after a failed login.
	loginInterval = 2 * time.Second
)

// contacts is what a run has learnt from its connections to guests. It wraps the provider's Dialer.
type contacts struct {
	provider.Dialer
	mu sync.Mutex
	// answered has the addresses that have accepted or refused a connection.
	answered map[netip.Addr]bool
	// penalisedUntil is when the penalties that each guest's sshd holds against this worker will have run down.
	penalisedUntil map[netip.Addr]time.Time
}

func newContacts(dialer provider.Dialer) *contacts {
	return &contacts{Dialer: dialer, answered: map[netip.Addr]bool{}, penalisedUntil: map[netip.Addr]time.Time{}}
}

type dialDeadline struct{}

// withDialDeadline limits how long Dial waits for a guest, to the deadline or else one second. It does not limit the connection.
func withDialDeadline(ctx context.Context, deadline time.Time) context.Context {
	return context.WithValue(ctx, dialDeadline{}, deadline)
}

func (c *contacts) Dial(ctx context.Context, guest netip.AddrPort) (net.Conn, error) {
	if deadline, ok := ctx.Value(dialDeadline{}).(time.Time); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(deadline), time.Second))
		defer cancel()
	}
	conn, err := c.Dialer.Dial(ctx, guest)
	if err == nil || errors.Is(err, syscall.ECONNREFUSED) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.answered[guest.Addr()] = true
	}
	return conn, err
}

func (c *contacts) hasAnswered(address netip.Addr) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answered[address]
}

func (c *contacts) anyAnswered() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.answered) > 0
}

// penalise counts a penalty that the guest's sshd may have given.
func (c *contacts) penalise(address netip.Addr, penalty time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.penalisedUntil[address] = time.Now().Add(max(time.Until(c.penalisedUntil[address]), 0) + penalty)
}

// awaitRoom waits until one more penalty of that size would stay within maxPenalty.
func (c *contacts) awaitRoom(ctx context.Context, address netip.Addr, penalty time.Duration) error {
	c.mu.Lock()
	owed := max(time.Until(c.penalisedUntil[address]), 0)
	c.mu.Unlock()
	if owed+penalty <= maxPenalty {
		return nil
	}
	return clock.Sleep(ctx, owed+penalty-maxPenalty)
}
