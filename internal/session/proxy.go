package session

import (
	"cmp"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"
)

// Proxy is http.ProxyFromEnvironment, for these variables.
func (e Env) Proxy() func(*http.Request) (*url.URL, error) {
	proxyFor := (&httpproxy.Config{
		HTTPProxy: cmp.Or(e["HTTP_PROXY"], e["http_proxy"]), HTTPSProxy: cmp.Or(e["HTTPS_PROXY"], e["https_proxy"]), NoProxy: cmp.Or(e["NO_PROXY"], e["no_proxy"]),
	}).ProxyFunc()
	return func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) }
}
