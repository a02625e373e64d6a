package dnsmasq_test

import (
	"context"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

func TestDnsmasqAnswersForTheStack(t *testing.T) {
	t.Parallel()
	config := rt.Render(t, rt.First(t, rt.Load(t, rt.UtilityStack)))["dnsmasq"]
	check.NoError(t, rt.Validate(t, "dnsmasq", config))
	// dnsmasq would take the name 12h for a lease's length.
	rt.WantLines(t, config, "dhcp-range=10.9.0.0,static,255.255.255.0", "dhcp-option=option:router,10.9.0.1",
		"dhcp-host=52:54:00:00:00:10,10.9.0.10,m0", "dhcp-host=52:54:00:00:00:11,10.9.0.11", "host-record=42.lab.test,42.,10.9.0.42")

	// Only the names are served here, on loopback: DHCP needs root.
	config = regexp.MustCompile(`(?m)^(dhcp-|server=|listen-address=).*$`).ReplaceAllString(config, "")
	free, err := net.Listen("tcp", "127.0.53.53:0")
	check.NoError(t, err)
	address := netip.MustParseAddrPort(free.Addr().String())
	check.NoError(t, free.Close())
	host, port, _ := net.SplitHostPort(address.String())
	rt.Serve(t, nil, "dnsmasq", "--no-daemon", "--bind-interfaces", "--listen-address="+host, "--port="+port,
		"--conf-file="+rt.Write(t, filepath.Join(t.TempDir(), "dnsmasq.conf"), strings.Replace(config, "bind-dynamic", "", 1)))
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address.String())
	}}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := resolver.LookupTXT(t.Context(), "ready.drover."); err == nil {
			break
		}
	}
	for name, want := range map[string]int{
		"m0.lab.test.": 10, "12h.lab.test.": 11, "s-utility.lab.test.": 2, "api.lab.test.": 2, "a.b.apps.lab.test.": 2, "42.lab.test.": 42,
	} {
		found, err := resolver.LookupNetIP(t.Context(), "ip4", name)
		check.NoError(t, err)
		check.Equal(t, name, found, []netip.Addr{netip.AddrFrom4([4]byte{10, 9, 0, byte(want)})})
	}
	masters, err := resolver.LookupNetIP(t.Context(), "ip4", "masters.lab.test.")
	check.NoError(t, err)
	check.Equal(t, "a group's addresses", len(masters), 2)
	names, err := resolver.LookupAddr(t.Context(), "10.9.0.10")
	check.NoError(t, err)
	check.Equal(t, "PTR", names, []string{"m0.lab.test."})
}
