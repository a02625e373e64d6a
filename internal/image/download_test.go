package image

import (
	"bufio"
	"context"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/test/check"
)

func TestResume(t *testing.T) {
	old, newer, day := disk(1), disk(2), time.Unix(1e9, 0)
	ignoring := func(header string, handler http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del(header)
			handler(w, r)
		}
	}
	for name, c := range map[string]struct {
		first, second http.HandlerFunc
		sha256        string
		want          []byte
		gets          []string
	}{
		"by ETag":                  {withETag(old), withETag(old), "", old, []string{resumeRange}},
		"by date":                  {withDate(old, day), withDate(old, day), "", old, []string{resumeRange}},
		"by checksum":              {withDate(old, time.Time{}), withDate(old, time.Time{}), sum(old), old, []string{resumeRange}},
		"no validator or checksum": {withDate(old, time.Time{}), withDate(newer, time.Time{}), "", newer, []string{""}},
		"changed":                  {withETag(old), withETag(newer), "", newer, []string{resumeRange}},
		"no ranges":                {withETag(old), ignoring("Range", withETag(old)), "", old, []string{resumeRange}},
		"no If-Range":              {withETag(old), ignoring("If-Range", withETag(newer)), "", newer, []string{resumeRange, ""}},
		"shrunk":                   {withETag(old), ignoring("If-Range", withETag(newer[:5000])), "", newer[:5000], []string{resumeRange, ""}},
		"the first part is wrong":  {withDate(old, day), withDate(newer, day), sum(newer), newer, []string{resumeRange, ""}},
	} {
		t.Run(name, func(t *testing.T) {
			s, env := newServer(t, interrupted(c.first, false)), newEnv(t)
			source := Source{s.source().Location, c.sha256}
			check.Transient(t, fetchError(t, env, source), "stopped after 100000 bytes")
			s.wantGets(t, "")
			s.set(c.second)
			var last Progress
			file, err := Fetch(t.Context(), env, source, func(p Progress) {
				if p.Doing == "downloading" {
					last = p
				}
			})
			checkContent(t, file, err, c.want)
			s.wantGets(t, c.gets...)
			if last.Done != file.Bytes || last.Total != file.Bytes {
				t.Errorf("the last progress was %+v", last)
			}
		})
	}
}

func TestStalledServerTimesOut(t *testing.T) {
	s := newServer(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	f := fetcher{env: newEnv(t), stallTimeout: 500 * time.Millisecond}
	_, err := f.fetch(t.Context(), s.source())
	check.Transient(t, err, "sent nothing for 500ms")
}

// The test uses synctest's fake clock, so a busy computer cannot turn a pause into a timeout.
func TestSlowDownloadDoesNotTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stallTimeout = 30 * time.Second
		content := disk(1)
		// trickle downloads from a server that sends only the first `sent` bytes. The server pauses for just under the timeout
		// before each part.
		trickle := func(sent int) (File, error) {
			near, far := net.Pipe()
			var server sync.WaitGroup
			defer server.Wait()
			defer near.Close()
			server.Go(func() {
				_, _ = http.ReadRequest(bufio.NewReader(far))
				fmt.Fprintf(far, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", len(content))
				for part := range slices.Chunk(content[:sent], 15_000) {
					time.Sleep(stallTimeout - time.Second)
					_, _ = far.Write(part)
				}
			})
			httpClient, err := newClient(nil, stallTimeout)
			check.NoError(t, err)
			httpClient.Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) { return near, nil }
			return new(fetcher).install(t.Context(), httpClient, &entry{dir: t.TempDir()}, origin{url: "http://images.invalid/disk.img"}, "")
		}
		file, err := trickle(len(content))
		checkContent(t, file, err, content)
		_, err = trickle(cutAt)
		check.Transient(t, err, "after 100000 bytes: the server sent nothing for 30s")
	})
}

func TestBadResponses(t *testing.T) {
	s, env := newServer(t, nil), newEnv(t)
	for _, code := range []int{401, 403, 404} {
		s.set(status(code))
		check.PermanentWithRemedy(t, fetchError(t, env, s.source()), fmt.Sprint("answered ", code))
	}
	for _, code := range []int{408, 429, 500, 503} {
		s.set(status(code))
		check.Transient(t, fetchError(t, env, s.source()), fmt.Sprint("answered ", code))
	}
	s.set(http.RedirectHandler("/disk.img", http.StatusFound).ServeHTTP)
	check.PermanentWithRemedy(t, fetchError(t, env, s.source()), "too many redirects")

	summed := Source{s.source().Location, sum(disk(1))}
	s.set(withETag([]byte("<html><body>Please log in")))
	check.PermanentWithRemedy(t, fetchError(t, env, s.source()), "web page")
	check.PermanentWithRemedy(t, fetchError(t, env, summed), "web page")
	s.set(withETag(disk(2)))
	check.PermanentWithRemedy(t, fetchError(t, env, summed), "its checksum is "+sum(disk(2)))
	if left := largeFiles(t, env); len(left) > 0 {
		t.Errorf("the cache keeps %v", left)
	}
	s.set(withETag(disk(1)))
	mustFetch(t, env, summed, disk(1))
}

func TestSumCoversAGzipSentAsContentEncoding(t *testing.T) {
	packed := pipe(t, disk(1), "gzip")
	s := newServer(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed)
	})
	mustFetch(t, newEnv(t), Source{s.source().Location, sum(packed)}, disk(1))
}

func TestSecretsInURLsStaySecret(t *testing.T) {
	const secret = "hunter2"
	mirror := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Referer(), secret) {
			t.Errorf("the mirror was sent %s", r.Referer())
		}
		withETag(disk(1))(w, r)
	})
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secret || r.FormValue("token") != secret {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.Redirect(w, r, mirror.source().Location, http.StatusFound)
	})
	host, env := s.Listener.Addr().String(), newEnv(t)
	location := "http://me:" + secret + "@" + host + "/disk.img?token=" + secret
	mustFetch(t, env, Source{Location: location}, disk(1))
	if found := pipe(t, nil, fmt.Sprintf("cd '%s'; find . | grep %s || grep -rl %[2]s . || true", env["DROVER_CACHE"], secret)); len(found) > 0 {
		t.Errorf("the secret is in %s", found)
	}

	hidden := func(location string) {
		t.Helper()
		err := fetchError(t, newEnv(t), Source{Location: location})
		if err == nil || strings.Contains(err.Error()+fault.Remedy(err), secret) {
			t.Errorf("%s gave %v", location, err)
		}
	}
	s.set(status(http.StatusNotFound))
	check.PermanentWithRemedy(t, fetchError(t, newEnv(t), Source{Location: location}), "image http://"+host+"/disk.img: ")
	s.set(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/%zz?signature="+secret)
		w.WriteHeader(http.StatusFound)
	})
	hidden(location)
	s.Close()
	for _, form := range []string{
		"http://me:%[1]s@%[2]s/x?token=%[1]s", "http://%[1]s@%[2]s/x#%[1]s", "http://me:%[1]s/x@%[2]s/x", "http://me:%[1]s?x@%[2]s/x",
		"http://%[2]s/x?mail=a@b&token=%[1]s", "http://%[2]s/%%zz?token=%[1]s", "ftp://me:%[1]s@%[2]s/x", "%[2]s/x?token=%[1]s",
		"me:%[1]s@%[2]s/x", "http:/me:%[1]s@%[2]s/x",
	} {
		hidden(fmt.Sprintf(form, secret, host))
	}
}

func TestSessionProxy(t *testing.T) {
	proxy := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "http://images.invalid/disk.img" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		withETag(disk(1))(w, r)
	})
	for _, name := range []string{"HTTP_PROXY", "http_proxy"} {
		env := newEnv(t)
		env[name] = proxy.URL
		mustFetch(t, env, Source{Location: "http://images.invalid/disk.img"}, disk(1))
	}

	httpClient, err := newClient(map[string]string{"https_proxy": proxy.URL, "NO_PROXY": ".near.invalid"}, time.Second)
	check.NoError(t, err)
	for address, proxied := range map[string]bool{"https://far.invalid/": true, "https://a.near.invalid/": false, "http://far.invalid/": false} {
		if via, err := httpClient.Transport.(*http.Transport).Proxy(httptest.NewRequest(http.MethodGet, address, nil)); err != nil || (via != nil) != proxied {
			t.Errorf("%s goes by way of %v (%v)", address, via, err)
		}
	}
}

func TestSessionCertificates(t *testing.T) {
	server := newTLSServer(t, withETag(disk(1)))
	env, source := newEnv(t), Source{Location: server.URL + "/disk.img"}
	check.PermanentWithRemedy(t, fetchError(t, env, source), "SSL_CERT_FILE")
	env["SSL_CERT_FILE"] = write(t, []byte("not PEM"))
	check.PermanentWithRemedy(t, fetchError(t, env, source), "PEM file")
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for _, saved := range []string{certificate, "\ufeff" + strings.ReplaceAll(certificate, "\n", "\r\n")} {
		env := newEnv(t)
		env["SSL_CERT_FILE"] = write(t, []byte(saved))
		mustFetch(t, env, source, disk(1))
	}
}
