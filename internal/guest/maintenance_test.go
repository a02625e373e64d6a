package guest

import (
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestConnectionsAreCountedFromTheKernelsTable(t *testing.T) {
	listener := check.Must(net.Listen("tcp", "127.13.57.9:0"))(t)
	defer listener.Close()
	count := func() int {
		table := check.Must(os.ReadFile("/proc/net/tcp"))(t)
		return countConnections(string(table), []netip.Addr{netip.MustParseAddr("127.13.57.9")})
	}
	conn := check.Must(net.Dial("tcp", listener.Addr().String()))(t)
	open := count()
	conn.Close()
	if closed := count(); open != 1 || closed != 0 {
		t.Errorf("%d while it is open, and %d after", open, closed)
	}
}
