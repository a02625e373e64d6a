package guest

import (
	"net"
	"net/netip"
	"os"
	"testing"
)

func TestConnectionsAreCountedFromTheKernelsTable(t *testing.T) {
	listener, err := net.Listen("tcp", "127.13.57.9:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	count := func() int {
		table, err := os.ReadFile("/proc/net/tcp")
		if err != nil {
			t.Fatal(err)
		}
		return countConnections(string(table), []netip.Addr{netip.MustParseAddr("127.13.57.9")})
	}
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	open := count()
	conn.Close()
	if closed := count(); open != 1 || closed != 0 {
		t.Errorf("%d while it is open, and %d after", open, closed)
	}
}
