package templates_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

const utility = `
name: s
network: {cidr: 10.9.0.0/24, domain: lab.test}
defaults: {image: debian-12}
groups:
  utility:
    address: 10.9.0.2
    addressing: static
    roles:
      dnsmasq:
        dhcp: [master]
        forward: [127.0.0.1]
        records: {api: utility, "*.apps": utility, masters: master, "42": 10.9.0.42}
      haproxy:
        stats: {}
        listeners:
          api: {port: 6443, backends: [master], check: {https: /healthz}}
          web: {port: 80, backend_port: 8080, backends: [worker], fallback: [master], balance: source}
          idle: {port: 81, backends: [worker]}
  master:
    machines:
      m0: {address: 10.9.0.10, mac: "52:54:00:00:00:10"}
      12h: {address: 10.9.0.11, mac: "52:54:00:00:00:11"}
  worker: {count: 0}
`

// serve runs a daemon in the foreground until the test ends. It inherits the files, from descriptor 3.
func serve(t *testing.T, files []*os.File, program string, args ...string) {
	var log strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &log, &log, files
	check.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s said:\n%s", program, &log)
		}
	})
}

var (
	haproxyPrivileges = regexp.MustCompile(`(?m)^  (user|group|stats socket|maxconn|log /dev/log) .*$`)
	haproxyBind       = regexp.MustCompile(`(?m)^  bind .*$`)
	haproxyServer     = regexp.MustCompile(`(?m)^(  server \S+) \S+`)
)

// runHAProxy serves a configuration without root. Each bind moves to a port on loopback, whose URL is
// returned, and every server to the backend.
func runHAProxy(t *testing.T, config string, backend *httptest.Server) (urls []string) {
	var sockets []*os.File
	config = haproxyBind.ReplaceAllStringFunc(haproxyPrivileges.ReplaceAllString(config, ""), func(string) string {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		check.NoError(t, err)
		defer listener.Close()
		socket, err := listener.File()
		check.NoError(t, err)
		t.Cleanup(func() { socket.Close() })
		sockets, urls = append(sockets, socket), append(urls, "http://"+listener.Addr().String())
		return "  bind fd@" + string(rune('2'+len(sockets)))
	})
	config = haproxyServer.ReplaceAllString(config, "$1 "+backend.Listener.Addr().String())
	serve(t, sockets, "haproxy", "-db", "-n", "100", "-f", write(t, filepath.Join(t.TempDir(), "haproxy.cfg"), config))
	return urls
}

func status(t *testing.T, url, user, password string) int {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	check.NoError(t, err)
	request.SetBasicAuth(user, password)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	check.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestHAProxyBalancesTheGroups(t *testing.T) {
	t.Parallel()
	config := render(t, first(t, load(t, utility)))["haproxy"]
	check.NoError(t, validate(t, "haproxy", config))
	wantLines(t, config,
		"bind 0.0.0.0:6443", "option httpchk GET /healthz", "http-check expect status 200", "server m0 10.9.0.10:6443 check check-ssl verify none",
		"bind 0.0.0.0:80", "balance source", "server m0 10.9.0.10:8080 check", "server 12h 10.9.0.11:8080 check",
		"bind 0.0.0.0:81", "bind 127.0.0.1:9000", "default-server inter 2s fastinter 500ms downinter 500ms")
	check.Equal(t, "servers", len(haproxyServer.FindAllString(config, -1)), 4)
}

func TestDnsmasqAnswersForTheStack(t *testing.T) {
	t.Parallel()
	config := render(t, first(t, load(t, utility)))["dnsmasq"]
	check.NoError(t, validate(t, "dnsmasq", config))
	// dnsmasq would take the name 12h for a lease's length.
	wantLines(t, config, "dhcp-range=10.9.0.0,static,255.255.255.0", "dhcp-option=option:router,10.9.0.1",
		"dhcp-host=52:54:00:00:00:10,10.9.0.10,m0", "dhcp-host=52:54:00:00:00:11,10.9.0.11", "host-record=42.lab.test,42.,10.9.0.42")

	// Only the names are served here, on loopback: DHCP needs root.
	config = regexp.MustCompile(`(?m)^(dhcp-|server=|listen-address=).*$`).ReplaceAllString(config, "")
	free, err := net.Listen("tcp", "127.0.53.53:0")
	check.NoError(t, err)
	address := netip.MustParseAddrPort(free.Addr().String())
	check.NoError(t, free.Close())
	host, port, _ := net.SplitHostPort(address.String())
	serve(t, nil, "dnsmasq", "--no-daemon", "--bind-interfaces", "--listen-address="+host, "--port="+port,
		"--conf-file="+write(t, filepath.Join(t.TempDir(), "dnsmasq.conf"), strings.Replace(config, "bind-dynamic", "", 1)))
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
