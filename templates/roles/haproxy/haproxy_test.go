package haproxy_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

var (
	haproxyPrivileges = regexp.MustCompile(`(?m)^  (user|group|stats socket|maxconn|log /dev/log) .*$`)
	haproxyBind       = regexp.MustCompile(`(?m)^  bind .*$`)
	haproxyServer     = regexp.MustCompile(`(?m)^(  server \S+) \S+`)
)

// runHAProxy runs HAProxy without root. It points every server at backend, moves each bind to a port on loopback,
// and returns the URLs of those ports.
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
	rt.Serve(t, sockets, "haproxy", "-db", "-n", "100", "-f", rt.Write(t, filepath.Join(t.TempDir(), "haproxy.cfg"), config))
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
	config := rt.Render(t, rt.First(t, rt.Load(t, rt.UtilityStack)))["haproxy"]
	check.NoError(t, rt.Validate(t, "haproxy", config))
	rt.WantLines(t, config,
		"bind 0.0.0.0:6443", "option httpchk GET /healthz", "http-check expect status 200", "server m0 10.9.0.10:6443 check check-ssl verify none",
		"bind 0.0.0.0:80", "balance source", "server m0 10.9.0.10:8080 check", "server 12h 10.9.0.11:8080 check",
		"bind 0.0.0.0:81", "bind 127.0.0.1:9000", "default-server inter 2s fastinter 500ms downinter 500ms")
	check.Equal(t, "servers", len(haproxyServer.FindAllString(config, -1)), 4)
}

func TestHostileTextStaysTextInHAProxy(t *testing.T) {
	t.Parallel()
	all := strings.Join(rt.Hostile(20), "")
	path := "/" + strings.Map(func(r rune) rune { // a request can hold only these
		if r <= ' ' || r > '~' || r == '#' {
			return -1
		}
		return r
	}, all)
	asked := make(chan string, 1000)
	backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked <- r.RequestURI }))
	t.Cleanup(backend.Close)

	s := rt.LoadBox(t, "roles: {haproxy: {stats: {user: me, password: pw}, listeners: {web: {port: 80, backends: [box]}}}}")
	role := rt.Settings(s).Roles.HAProxy
	role.Stats.Password = stack.NewSecret(all)
	role.Listeners["web"] = stack.Listener{Port: 80, Backends: []string{"box"}, Balance: "source", Check: stack.Check{HTTP: "/?" + path}}
	stats := runHAProxy(t, rt.Render(t, rt.First(t, s))["haproxy"], backend)[1] + "/stats"
	check.Equal(t, "status, with the password", status(t, stats, "me", all), http.StatusOK)
	check.Equal(t, "status, with less of it", status(t, stats, "me", all[:len(all)-1]), http.StatusUnauthorized)
	select {
	case got := <-asked:
		check.Equal(t, "the check's path", got, "/?"+path)
	case <-time.After(time.Minute):
		t.Error("no check reached the backend")
	}
}
