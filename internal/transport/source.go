package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/fault"
)

// sourceScript prints the route to an address. If there is none, it prints the route to loopback,
// so that "no route" can be told from a jump host that cannot run the command.
const sourceScript = "sh -c 'PATH=$PATH:/sbin:/usr/sbin; ip route get %s || ip route get 127.0.0.1'"

var routeSource = regexp.MustCompile(` src (\S+)`)

// UsesJumpHost reports whether guests are reached through a jump host.
func (l *Link) UsesJumpHost() bool { return l.jump != nil }

// Source returns the source address of a connection to a guest, which is an address of this host or of the jump host.
// It sends nothing to the guest. If there is no route to the guest, it returns the zero address.
func (l *Link) Source(ctx context.Context, guest netip.Addr) (netip.Addr, error) {
	if l.jump != nil {
		return l.jump.source(ctx, guest)
	}
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(guest, 22)))
	if err != nil {
		return netip.Addr{}, nil //nolint:nilerr // connecting a UDP socket only looks up the route
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap(), nil
}

func (t *tunnel) source(ctx context.Context, guest netip.Addr) (netip.Addr, error) {
	client, err := t.client(ctx)
	if err != nil {
		return netip.Addr{}, err
	}
	var route []byte
	session, err := client.NewSession()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		context.AfterFunc(ctx, func() { session.Close() })
		route, _ = session.Output(fmt.Sprintf(sourceScript, guest.WithZone(""))) // after any failure the output has no route, which is handled below
	} else if _, refused := errors.AsType[*ssh.OpenChannelError](err); !refused {
		return netip.Addr{}, t.connectionError(ctx, err)
	}
	found := routeSource.FindSubmatch(route)
	if found == nil {
		return netip.Addr{}, fault.Permanent("the jump host %s does not run `ip route get`", t.hop.host)
	}
	source, err := netip.ParseAddr(string(found[1]))
	if source.IsLoopback() && !guest.IsLoopback() {
		return netip.Addr{}, nil
	}
	return source, err
}
