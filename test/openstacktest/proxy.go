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

// Interceptor handles a client's request in place of the proxy. It calls cloud to forward the request.
type Interceptor func(w http.ResponseWriter, r *http.Request, cloud http.Handler)

// Proxy is an HTTP proxy to the lab's cloud. Tests use it to inject faults, such as a lost response.
type Proxy struct {
	// URL is for HTTP_PROXY.
	URL         string
	interceptor atomic.Pointer[Interceptor]
}

// NewProxy starts a proxy that forwards every request. It stops when the test ends.
func (c *Cloud) NewProxy(t testing.TB) *Proxy {
	p := &Proxy{}
	cloud := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{}, ErrorLog: log.New(io.Discard, "", 0)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch interceptor := p.interceptor.Load(); {
		case r.URL.Hostname() != c.Address:
			http.Error(w, "this proxy leads only to the lab's cloud", http.StatusForbidden)
		case interceptor != nil && *interceptor != nil:
			(*interceptor)(w, r, cloud)
		default:
			cloud.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

// Intercept sets the proxy's interceptor. Pass nil to remove it.
func (p *Proxy) Intercept(m Interceptor) { p.interceptor.Store(&m) }

// CreatesServer reports whether a request asks Nova to create a server.
func CreatesServer(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/servers")
}
