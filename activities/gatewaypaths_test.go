package activities

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/templates/gateway"
	"github.com/drover-vm/drover/test/check"
)

func TestAPathThatIsNotOpenIsExplained(t *testing.T) {
	tunnel := &record.Tunnel{Port: 7000, Addresses: map[string]netip.Addr{"a": netip.MustParseAddr("192.0.2.1"), "c": netip.MustParseAddr("192.0.2.3")}}
	const pair = "a (192.0.2.1) and c (192.0.2.3)"
	for path, want := range map[gateway.Path]struct{ cause, remedy string }{
		gateway.Open:       {"<nil>", ""},
		gateway.Closed:     {"nothing gets through on UDP port 7000 between " + pair, "--add-port=7000/udp"},
		"":                 {"nothing gets through on UDP port 7000 between " + pair, "ufw allow 7000/udp"}, // The check of that peer crashed.
		gateway.OnlySmall:  {"only small packets get through on UDP port 7000 between " + pair, "110 less"},
		gateway.NotBridged: {"the tunnel between " + pair + " works, but the stack's network does not reach it", "bridge-nf-call-iptables"},
	} {
		remedy, err := explainPaths(tunnel, "a", []string{"b", "c"}, map[string]gateway.Path{"b": gateway.Open, "c": path})
		check.Equal(t, "the cause", fmt.Sprint(err), want.cause)
		check.Equal(t, remedy+" has "+want.remedy, strings.Contains(remedy, want.remedy), true)
	}
}
