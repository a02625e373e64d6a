package guest

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
)

func TestAProbesErrorDoesNotRepeatItsPath(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "unknown %s\r\n\r\n", r.URL)
		conn.Close()
	}))
	defer echo.Close()
	prober := Prober{Dial: dialOnly(echo.Listener.Addr().String()), Address: netip.MustParseAddr("192.0.2.1"), Texts: seal.Texts{"path": "/?token=open-sesame"}}
	check.Equal(t, "the error", fmt.Sprint(prober.Probe(t.Context(), spec.Probe{Port: 80, Path: "path"})), "the response is not valid HTTP")
}

func TestProbes(t *testing.T) {
	answer := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/500")
		status, _ := strconv.Atoi(r.URL.Path[1:]) // every path below is a status code
		w.WriteHeader(status)
	})
	plain, secure, closed := httptest.NewServer(answer), httptest.NewTLSServer(answer), httptest.NewServer(answer)
	defer plain.Close()
	defer secure.Close()
	closed.Close()
	caFile := func(text string) string {
		path := filepath.Join(t.TempDir(), "ca.pem")
		check.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	authority, fromWindows := caFile(certificate), caFile("\ufeff"+strings.ReplaceAll(certificate, "\n", "\r\n"))
	verified := spec.Probe{TLS: true, Verify: true}

	for name, test := range map[string]struct {
		server *httptest.Server
		prober Prober
		probe  spec.Probe
		path   string
		want   string
	}{
		"an open port":               {server: plain, want: "<nil>"},
		"a closed port":              {server: closed, want: "connection refused"},
		"a page":                     {server: plain, path: "/200", want: "<nil>"},
		"a redirect is not followed": {server: plain, path: "/302", want: "<nil>"},
		"an error":                   {server: plain, path: "/503", want: "HTTP status 503"},
		"an error that is expected":  {server: plain, path: "/429", probe: spec.Probe{Status: spec.Statuses{429}}, want: "<nil>"},
		"an unexpected success":      {server: plain, path: "/200", probe: spec.Probe{Status: spec.Statuses{429}}, want: "HTTP status 200"},
		"one of several statuses":    {server: plain, path: "/503", probe: spec.Probe{Status: spec.Statuses{200, 429, 503}}, want: "<nil>"},
		"none of several statuses":   {server: plain, path: "/302", probe: spec.Probe{Status: spec.Statuses{200, 429}}, want: "HTTP status 302"},
		"any certificate":            {server: secure, path: "/200", probe: spec.Probe{TLS: true}, want: "<nil>"},
		"an unknown authority":       {server: secure, path: "/200", probe: verified, prober: Prober{Names: []string{"example.com"}}, want: "unknown authority"},
		"another machine's name":     {server: secure, path: "/200", probe: verified, prober: Prober{CAFile: authority, Names: []string{"box"}}, want: "not 192.0.2.1"},
		"a CA file from Windows":     {server: secure, path: "/200", probe: verified, prober: Prober{CAFile: fromWindows, Names: []string{"example.com"}}, want: "<nil>"},
		"a CA file that is not PEM":  {server: secure, path: "/200", probe: verified, prober: Prober{CAFile: caFile("text")}, want: "cannot read a certificate from SSL_CERT_FILE"},
		"the machine's own name":     {server: secure, path: "/200", probe: verified, prober: Prober{CAFile: authority, Names: []string{"box", "example.com"}}, want: "<nil>"},
	} {
		test.prober.Dial, test.prober.Address = dialOnly(test.server.Listener.Addr().String()), netip.MustParseAddr("192.0.2.1")
		if test.probe.Port = 80; test.path != "" {
			test.probe.Path, test.prober.Texts = "path", seal.Texts{"path": test.path}
		}
		if got := fmt.Sprint(test.prober.Probe(t.Context(), test.probe)); !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
