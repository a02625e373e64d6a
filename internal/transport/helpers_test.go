package transport

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
)

func open(t *testing.T, target spec.Target, env session.Env) *Link {
	t.Helper()
	l, err := New(target, env)
	check.NoError(t, err)
	l.pkiDir = t.TempDir()
	t.Cleanup(func() { l.Close() })
	return l
}

// serve sends name to each client, and then echoes what the client sends.
func serve(t *testing.T, listener net.Listener, name string) {
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(name), conn))
			}()
		}
	}()
}

// serveSocket starts a fake daemon that greets each client with the name of its socket.
func serveSocket(t *testing.T, path string) *net.UnixListener {
	t.Helper()
	check.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	check.NoError(t, err)
	serve(t, listener, filepath.Base(path))
	return listener
}

// staleSocket creates a socket file that nothing listens on, like the one that a killed daemon leaves.
func staleSocket(t *testing.T, path string) {
	listener := serveSocket(t, path)
	listener.SetUnlinkOnClose(false)
	listener.Close()
}

func listenTCP(t *testing.T) (net.Listener, netip.AddrPort) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, netip.MustParseAddrPort(listener.Addr().String())
}

func serveTCP(t *testing.T, name string) netip.AddrPort {
	listener, address := listenTCP(t)
	serve(t, listener, name)
	return address
}

// checkGreeting checks that conn is connected to the named server, and carries data in both directions.
func checkGreeting(t *testing.T, conn net.Conn, name string) {
	t.Helper()
	check.NoError(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	go func() { _, _ = io.WriteString(conn, "!") }()
	got := make([]byte, len(name)+1)
	_, err := io.ReadFull(conn, got)
	check.NoError(t, err)
	if string(got) != name+"!" {
		t.Fatalf("read %q, want %q", got, name+"!")
	}
}

// reaches opens a stream to libvirt, and checks that it still works after its context is cancelled.
func reaches(t *testing.T, l *Link, name string) net.Conn {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := l.Libvirt(ctx)
	cancel()
	check.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	checkGreeting(t, conn, name)
	return conn
}

func reachesGuest(t *testing.T, l *Link) {
	t.Helper()
	conn, err := l.Dial(t.Context(), serveTCP(t, "guest"))
	check.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	checkGreeting(t, conn, "guest")
}

func dialError(t *testing.T, l *Link) error {
	t.Helper()
	_, err := l.Libvirt(t.Context())
	return err
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(15 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
