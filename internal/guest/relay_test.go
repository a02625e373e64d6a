package guest

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// acceptOne listens on a free port of a loopback address, and passes the first connection to serve.
func acceptOne(t *testing.T, host string, serve func(net.Conn)) netip.AddrPort {
	listener := check.Must(net.Listen("tcp", host+":0"))(t)
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			serve(conn)
		}
	}()
	return netip.MustParseAddrPort(listener.Addr().String())
}

func TestARelayedServiceCanAnswerAfterTheEndOfTheRequest(t *testing.T) {
	client, own := connect(t.Context(), t), netip.MustParseAddr("127.0.0.7")
	for _, host := range []string{"127.0.0.1", own.String()} {
		service := acceptOne(t, host, func(conn net.Conn) {
			request, _ := io.ReadAll(conn)
			_, _ = io.WriteString(conn, strings.ToUpper(string(request)))
		})
		remote := check.Must(client.DialPort(t.Context(), own, service.Port()))(t)
		front := acceptOne(t, "127.0.0.1", func(local net.Conn) { Relay(local, remote) })
		conn := check.Must(net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(front)))(t)
		check.Must(io.WriteString(conn, "hello"))(t)
		check.NoError(t, conn.CloseWrite())
		check.Equal(t, "the answer from "+host, string(check.Must(io.ReadAll(conn))(t)), "HELLO")
		conn.Close()
	}
}

func TestAClosedPortIsNotALostConnection(t *testing.T) {
	client := connect(t.Context(), t)
	listener := check.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	listener.Close()
	port := netip.MustParseAddrPort(listener.Addr().String()).Port()
	if _, err := client.DialPort(t.Context(), netip.Addr{}, port); !errors.Is(err, ErrPortClosed) {
		t.Errorf("with nothing on the port: got %v", err)
	}
	client.Close()
	if _, err := client.DialPort(t.Context(), netip.Addr{}, port); err == nil || errors.Is(err, ErrPortClosed) {
		t.Errorf("on a closed connection: got %v", err)
	}
}

// mutedConn drops what is written to it while muted is true.
type mutedConn struct {
	net.Conn
	muted *atomic.Bool
}

func (c mutedConn) Write(b []byte) (int, error) {
	if c.muted.Load() {
		return len(b), nil
	}
	return c.Conn.Write(b)
}

func TestKeepAliveEndsACommandOnASilentGuest(t *testing.T) {
	var muted atomic.Bool
	dial, login := startSSHD(t)
	client := check.Must(Connect(t.Context(), func(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
		conn, err := dial(ctx, address)
		return mutedConn{conn, &muted}, err
	}, login))(t)
	client.KeepAlive(10*time.Millisecond, 3*time.Second)
	check.Equal(t, "the status", check.Must(client.RunCommand(t.Context(), "sleep 0.2; exit 3", nil, nil))(t), 3)

	output, stdout := io.Pipe()
	go func() {
		_, _ = bufio.NewReader(output).ReadString('\n')
		muted.Store(true)
		_, _ = io.Copy(io.Discard, output)
	}()
	defer stdout.Close()
	_, err := client.RunCommand(t.Context(), "while echo; do sleep 0.1; done", stdout, nil)
	check.Transient(t, err, "connection was lost")
}
