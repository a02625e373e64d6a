package webui

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const cookieName = "drover"

// login holds the UI's three secrets, which last as long as its server.
type login struct {
	// token is in the address that `drover ui` prints. It is exchanged for the cookie.
	token  string
	cookie string
	// base is the secret path prefix of all the UI's pages. A browser sends a cookie to every port of a host, but only for the
	// cookie's own path. So another local server cannot get the cookie, because it does not know that path.
	base string
}

// guard passes a request on only if it is addressed to localhost and has the cookie. A request that changes anything must also
// come from the UI's own pages. Only a request with the token is told the base.
func (l login) guard(used func(), next http.Handler) http.Handler {
	next = http.StripPrefix(l.base, next)
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Referrer-Policy", "same-origin") // a link to another server must not tell it the base
		if !localHost(r.Host) {
			http.Error(w, "Drover's web UI answers only as localhost or a loopback address.", http.StatusForbidden)
			return
		}
		if r.Method == http.MethodGet && same(r.URL.Query().Get("token"), l.token) {
			// Use Lax: if the link is on another site, the browser would not send a Strict cookie after this redirect.
			http.SetCookie(w, &http.Cookie{Name: cookieName, Value: l.cookie, Path: l.base, HttpOnly: true, SameSite: http.SameSiteLaxMode})
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Location", l.base+strings.TrimPrefix(withoutToken(r.URL), l.base))
			w.WriteHeader(http.StatusSeeOther)
			return
		}
		// Another local server can add a cookie of the same name.
		if !slices.ContainsFunc(r.CookiesNamed(cookieName), func(c *http.Cookie) bool { return same(c.Value, l.cookie) }) {
			http.Error(w, "This page needs a login. Run `drover ui` and open the address that it prints.", http.StatusUnauthorized)
			return
		}
		used()
		next.ServeHTTP(w, r)
	}))
}

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// localHost reports whether a Host header names this computer, which prevents DNS rebinding. It accepts any port, because users
// may connect through a tunnel.
func localHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func withoutToken(u *url.URL) string {
	target := u.EscapedPath()
	query := u.Query()
	query.Del("token")
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	return target
}
