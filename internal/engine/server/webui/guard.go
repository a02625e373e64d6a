package webui

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// guard admits only requests that name this host, come from the UI's own pages if they change anything, and carry
// the token.
func guard(token string, used func(), next http.Handler) http.Handler {
	// Browsers share cookies between ports, so each engine needs a name of its own.
	sum := sha256.Sum256([]byte(token))
	cookieName := "drover-" + hex.EncodeToString(sum[:4])
	valid := func(given string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1 }

	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Referrer-Policy", "same-origin")
		if !localHost(r.Host) {
			http.Error(w, "Drover's web UI answers only as localhost or a loopback address.", http.StatusForbidden)
			return
		}
		if r.Method == http.MethodGet && valid(r.URL.Query().Get("token")) {
			// Lax, since a Strict cookie would be withheld from this redirect when the link is on another site.
			http.SetCookie(w, &http.Cookie{Name: cookieName, Value: token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Location", withoutToken(r.URL))
			w.WriteHeader(http.StatusSeeOther)
			return
		}
		if cookie, err := r.Cookie(cookieName); err != nil || !valid(cookie.Value) {
			http.Error(w, "This page needs a login. Run `drover ui` and open the address that it prints.", http.StatusUnauthorized)
			return
		}
		used()
		next.ServeHTTP(w, r)
	}))
}

// localHost stops DNS rebinding. Any port will do, since people come through tunnels.
func localHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// withoutToken has one leading slash: a browser would take what follows two for another host.
func withoutToken(u *url.URL) string {
	target := "/" + strings.TrimLeft(u.EscapedPath(), "/")
	query := u.Query()
	query.Del("token")
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	return target
}
