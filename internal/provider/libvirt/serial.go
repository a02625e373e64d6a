package libvirt

import (
	"context"
	"math"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// AttachConsole implements provider.SerialConsoles.
func (p *Provider) AttachConsole(ctx context.Context, m *record.Machine, session provider.ConsoleSession) error {
	domain, err := withConn(ctx, p, p.quickTimeout, func(c *conn) (golibvirt.Domain, error) { return c.domain(m) })
	if err != nil {
		return err
	}
	flags := golibvirt.DomainConsoleSafe
	if session.Force {
		flags |= golibvirt.DomainConsoleForce
	}
	// A console may be silent for any length of time.
	return p.do(ctx, math.MaxInt64, func(c *conn) error {
		c.discard.Store(true) // closing the connection is what frees the console for the next user
		err := c.DomainOpenConsoleBidirectional(domain, nil, session.Keyboard, session.Screen, uint32(flags))
		switch {
		case errorCode(err) == golibvirt.ErrOperationFailed && strings.Contains(err.Error(), "console session"):
			return fault.Permanent("someone else has the console of %s open", m.Hostname).Try("`drover console %s --force` disconnects them", m.Hostname)
		case errorCode(err) == golibvirt.ErrRPC && strings.Contains(err.Error(), "stream"):
			return nil // libvirt aborts the stream when the machine stops, and when someone else takes the console
		}
		return err
	})
}
