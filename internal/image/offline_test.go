package image

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// cachedFrom returns a fetcher that has downloaded disk(1) from a test server, both by its URL and by a catalog name.
func cachedFrom(t *testing.T, s *testServer) (*fetcher, []Source) {
	f := mirror(t, s)
	r := f.catalog["ubuntu-24.04"]
	files := publish(t, publisher(), r, disk(1), sum(disk(1))+" *"+r.image)
	files["disk.img"] = disk(1)
	s.set(files.serve)
	sources := []Source{{Location: s.source().Location + "?token=hunter2"}, {Location: "ubuntu-24.04"}}
	for _, source := range append(sources, sources...) {
		file, err := f.fetch(t.Context(), source)
		checkContent(t, file, err, disk(1))
		check.Equal(t, "the warning", file.Warning, "")
	}
	return f, sources
}

func TestCachedCopyIsUsedWhenTheServerIsUnreachable(t *testing.T) {
	s := newServer(t, nil)
	f, sources := cachedFrom(t, s)
	fallsBack := func(cause string) {
		t.Helper()
		for _, source := range sources {
			file, err := f.fetch(t.Context(), source)
			checkContent(t, file, err, disk(1))
			edition, err := f.identify(t.Context(), source)
			check.NoError(t, err)
			check.Equal(t, "the ID", edition.ID, "")
			for _, warning := range []string{file.Warning, edition.Warning} {
				if !strings.Contains(warning, "unreachable") || !strings.Contains(warning, cause) || strings.Contains(warning, "hunter2") {
					t.Errorf("for %s, the warning is %q", cause, warning)
				}
			}
		}
	}
	for _, code := range []int{408, 429, 500, 502, 503, 504} {
		s.set(status(code))
		fallsBack(fmt.Sprint("answered ", code))
	}
	s.set(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	fallsBack("closed the connection")
	s.set(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	f.checkTimeout = 200 * time.Millisecond
	fallsBack("sent nothing for 200ms")
	s.Close()
	f.checkTimeout = time.Minute
	fallsBack("connection refused")
}

func TestNoRouteAndDNSFailureCountAsUnreachable(t *testing.T) {
	for _, cause := range []error{syscall.EHOSTUNREACH, &net.DNSError{Err: "no such host", IsNotFound: true}} {
		httpClient, err := newClient(nil, time.Minute)
		check.NoError(t, err)
		httpClient.Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: cause}
		}
		_, err = httpClient.describe(t.Context(), "https://images.invalid/disk.img")
		if _, ok := errors.AsType[*unreachableError](err); !ok {
			t.Errorf("%v gave %#v", cause, err)
		}
	}
}

func TestCachedCopyDoesNotHideARefusal(t *testing.T) {
	s := newUnstartedServer(t, nil)
	var noCommonVersion atomic.Bool
	s.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if noCommonVersion.Load() {
			return &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10}, nil
		}
		return nil, nil
	}}
	s.StartTLS()
	f, sources := cachedFrom(t, s)
	refused := func(want string) {
		t.Helper()
		for _, source := range sources {
			_, err := f.fetch(t.Context(), source)
			check.PermanentWithRemedy(t, err, want)
			_, err = f.identify(t.Context(), source)
			check.PermanentWithRemedy(t, err, want)
		}
	}
	for _, code := range []int{401, 403, 404, 410, 511} {
		s.set(status(code))
		refused(fmt.Sprint("answered ", code))
	}
	s.set(withETag([]byte("<html>Please log in")))
	refused("web page")
	s.set(withETag(disk(1)))
	noCommonVersion.Store(true)
	refused("protocol version")
	noCommonVersion.Store(false)
	delete(f.env, "SSL_CERT_FILE")
	refused("SSL_CERT_FILE")
}

func TestProxyThatCannotOrWillNotConnect(t *testing.T) {
	proxy := newServer(t, status(http.StatusBadGateway))
	env, source := newEnv(t), Source{Location: "https://images.invalid/disk.img"}
	env["HTTPS_PROXY"] = proxy.URL
	firstReleaseEntry(t, env, source.Location, `"1"`, disk(1))
	if warning := mustFetch(t, env, source, disk(1)).Warning; !strings.Contains(warning, "the proxy answered 502") {
		t.Errorf("the warning is %q", warning)
	}
	proxy.set(status(http.StatusProxyAuthRequired))
	check.PermanentWithRemedy(t, fetchError(t, env, source), "the proxy answered 407")
}

func TestRedirectToHTTPNeedsATrustedChecksum(t *testing.T) {
	const refusal = "redirects from HTTPS to http://"
	secure, plain := newTLSServer(t, nil), newServer(t, nil)
	r, source := mirror(t, secure).catalog["ubuntu-24.04"], Source{Location: "ubuntu-24.04"}
	files := publish(t, publisher(), r, disk(1), sum(disk(1))+" *"+r.image)
	files["disk.img"] = disk(1)
	plain.set(files.serve)
	downgrade := func(name string) {
		secure.set(func(w http.ResponseWriter, r *http.Request) {
			if path.Base(r.URL.Path) == name {
				http.Redirect(w, r, plain.URL+r.URL.Path, http.StatusFound)
				return
			}
			files.serve(w, r)
		})
	}
	for _, name := range []string{r.checksums, r.signature} {
		downgrade(name)
		_, err := mirror(t, secure).fetch(t.Context(), source)
		check.PermanentWithRemedy(t, err, refusal)
	}
	downgrade(r.image)
	file, err := mirror(t, secure).fetch(t.Context(), source)
	checkContent(t, file, err, disk(1))

	downgrade("disk.img")
	check.PermanentWithRemedy(t, fetchError(t, secure.env(t), secure.source()), refusal)
	_, err = Identify(t.Context(), secure.env(t), secure.source(), nil)
	check.PermanentWithRemedy(t, err, refusal)
	mustFetch(t, secure.env(t), Source{secure.source().Location, sum(disk(1))}, disk(1))
}
