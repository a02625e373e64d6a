package openstacktest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
)

// Meddler stands between a client and the cloud. It calls cloud to pass the request on.
type Meddler func(w http.ResponseWriter, r *http.Request, cloud http.Handler)

// Proxy is an HTTP proxy to the lab's cloud, for faults that the cloud does not have by itself.
type Proxy struct {
	// URL is for HTTP_PROXY.
	URL     string
	meddler atomic.Pointer[Meddler]
}

// NewProxy returns a proxy that passes every request on, until the test ends.
func (c *Cloud) NewProxy(t testing.TB) *Proxy {
	p := &Proxy{}
	cloud := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{}, ErrorLog: log.New(io.Discard, "", 0)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch meddler := p.meddler.Load(); {
		case r.URL.Hostname() != c.Address:
			http.Error(w, "this proxy leads only to the lab's cloud", http.StatusForbidden)
		case meddler != nil && *meddler != nil:
			(*meddler)(w, r, cloud)
		default:
			cloud.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Meddle replaces the meddler. With nil there is none.
func (p *Proxy) Meddle(m Meddler) { p.meddler.Store(&m) }

// CreatesServer reports whether a request asks Nova for a server.
func CreatesServer(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/servers")
}
