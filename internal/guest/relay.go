package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"

	"golang.org/x/crypto/ssh"
)

// ErrPortClosed means that the guest is reachable, but did not open a connection to one of its own ports.
var ErrPortClosed = errors.New("the guest did not accept the connection")

// DialPort connects to a port from inside the guest. It tries the guest's loopback addresses, and then own, if that is valid.
// So it reaches a service that listens on only one of them, whatever the firewall says.
func (c *Client) DialPort(ctx context.Context, own netip.Addr, port uint16) (net.Conn, error) {
	var first *ssh.OpenChannelError
	for _, address := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback(), own} {
		if !address.IsValid() {
			continue
		}
		conn, err := c.ssh.DialContext(ctx, "tcp", netip.AddrPortFrom(address, port).String())
		refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
		if !refused {
			return conn, err
		}
		if first == nil {
			first = refusal
		}
	}
	if first.Reason == ssh.Prohibited {
		return nil, fmt.Errorf("%w: its sshd needs AllowTcpForwarding", ErrPortClosed)
	}
	return nil, fmt.Errorf("%w: nothing listens on port %d (%s)", ErrPortClosed, port, first.Message)
}

// Relay copies between a local connection and one from DialPort, and then closes both.
// When one side has finished sending, the other side can still answer.
func Relay(local, remote net.Conn) {
	closeBoth := func() {
		local.Close()
		remote.Close()
	}
	defer closeBoth()
	var copying sync.WaitGroup
	for _, pair := range [][2]net.Conn{{local, remote}, {remote, local}} {
		copying.Go(func() {
			_, err := io.Copy(pair[0], pair[1])
			if half, ok := pair[0].(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
				closeBoth()
			}
		})
	}
	copying.Wait()
}
