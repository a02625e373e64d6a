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
		"by ETag":                 {tagged(old), tagged(old), "", old, []string{rest}},
		"by date":                 {dated(old, day), dated(old, day), "", old, []string{rest}},
		"by checksum":             {dated(old, time.Time{}), dated(old, time.Time{}), sum(old), old, []string{rest}},
		"nothing vouches":         {dated(old, time.Time{}), dated(newer, time.Time{}), "", newer, []string{""}},
		"changed":                 {tagged(old), tagged(newer), "", newer, []string{rest}},
		"no ranges":               {tagged(old), ignoring("Range", tagged(old)), "", old, []string{rest}},
		"no If-Range":             {tagged(old), ignoring("If-Range", tagged(newer)), "", newer, []string{rest, ""}},
		"shrunk":                  {tagged(old), ignoring("If-Range", tagged(newer[:5000])), "", newer[:5000], []string{rest, ""}},
		"the first part is wrong": {dated(old, day), dated(newer, day), sum(newer), newer, []string{rest, ""}},
	} {
		t.Run(name, func(t *testing.T) {
			s, env := newSite(t, cut(c.first, false)), newEnv(t)
			source := Source{s.source().Location, c.sha256}
			wantError(t, fetchError(t, env, source), false, "stopped after 100000 bytes")
			s.wantGets(t, "")
			s.set(c.second)
			var last Progress
			file, err := Fetch(t.Context(), env, source, func(p Progress) {
				if p.Doing == "downloading" {
					last = p
				}
			})
			holds(t, file, err, c.want)
			s.wantGets(t, c.gets...)
			if last.Done != file.Bytes || last.Total != file.Bytes {
				t.Errorf("the last progress was %+v", last)
			}
		})
	}
}

func TestStallsAreCutOff(t *testing.T) {
	s := newSite(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	f := fetcher{env: newEnv(t), stall: 500 * time.Millisecond}
	_, err := f.fetch(t.Context(), s.source())
	wantError(t, err, false, "sent nothing for 500ms")
}

// The clock is synctest's, so a busy machine cannot turn a pause into a stall.
func TestSlowIsNotStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stall = 30 * time.Second
		content := disk(1)
		// trickle downloads from a server that sends so many bytes, with pauses just short of a stall, and then goes silent.
		trickle := func(sent int) (File, error) {
			near, far := net.Pipe()
			var server sync.WaitGroup
			defer server.Wait()
			defer near.Close()
			server.Go(func() {
				_, _ = http.ReadRequest(bufio.NewReader(far))
				fmt.Fprintf(far, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", len(content))
				for part := range slices.Chunk(content[:sent], 15_000) {
					time.Sleep(stall - time.Second)
					_, _ = far.Write(part)
				}
			})
			web, err := newClient(nil, stall)
			check.NoError(t, err)
			web.Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) { return near, nil }
			return new(fetcher).install(t.Context(), web, &entry{dir: t.TempDir()}, origin{url: "http://images.invalid/disk.img"}, "")
		}
		file, err := trickle(len(content))
		holds(t, file, err, content)
		_, err = trickle(cutAt)
		wantError(t, err, false, "after 100000 bytes: the server sent nothing for 30s")
	})
}

func TestBadAnswers(t *testing.T) {
	s, env := newSite(t, nil), newEnv(t)
	for code, permanent := range map[int]bool{401: true, 403: true, 404: true, 408: false, 429: false, 500: false, 503: false} {
		s.set(status(code))
		wantError(t, fetchError(t, env, s.source()), permanent, fmt.Sprint("answered ", code))
	}
	s.set(http.RedirectHandler("/disk.img", http.StatusFound).ServeHTTP)
	wantError(t, fetchError(t, env, s.source()), true, "too many redirects")

	summed := Source{s.source().Location, sum(disk(1))}
	s.set(tagged([]byte("<html><body>Please log in")))
	wantError(t, fetchError(t, env, s.source()), true, "web page")
	wantError(t, fetchError(t, env, summed), true, "web page")
	s.set(tagged(disk(2)))
	wantError(t, fetchError(t, env, summed), true, "its checksum is "+sum(disk(2)))
	if left := bulky(t, env); len(left) > 0 {
		t.Errorf("the cache keeps %v", left)
	}
	s.set(tagged(disk(1)))
	fetches(t, env, summed, disk(1))
}

func TestSumCoversAGzipSentAsContentEncoding(t *testing.T) {
	packed := pipe(t, disk(1), "gzip")
	s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed)
	})
	fetches(t, newEnv(t), Source{s.source().Location, sum(packed)}, disk(1))
}

func TestSecretsInURLsStaySecret(t *testing.T) {
	const secret = "hunter2"
	mirror := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Referer(), secret) {
			t.Errorf("the mirror was sent %s", r.Referer())
		}
		tagged(disk(1))(w, r)
	})
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secret || r.FormValue("token") != secret {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.Redirect(w, r, mirror.source().Location, http.StatusFound)
	})
	host, env := s.Listener.Addr().String(), newEnv(t)
	location := "http://me:" + secret + "@" + host + "/disk.img?token=" + secret
	fetches(t, env, Source{Location: location}, disk(1))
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
	wantError(t, fetchError(t, newEnv(t), Source{Location: location}), true, "image http://"+host+"/disk.img: ")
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
	proxy := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "http://images.invalid/disk.img" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		tagged(disk(1))(w, r)
	})
	for _, name := range []string{"HTTP_PROXY", "http_proxy"} {
		env := newEnv(t)
		env[name] = proxy.URL
		fetches(t, env, Source{Location: "http://images.invalid/disk.img"}, disk(1))
	}

	web, err := newClient(map[string]string{"https_proxy": proxy.URL, "NO_PROXY": ".near.invalid"}, time.Second)
	check.NoError(t, err)
	for address, proxied := range map[string]bool{"https://far.invalid/": true, "https://a.near.invalid/": false, "http://far.invalid/": false} {
		if via, err := web.Transport.(*http.Transport).Proxy(httptest.NewRequest(http.MethodGet, address, nil)); err != nil || (via != nil) != proxied {
			t.Errorf("%s goes by way of %v (%v)", address, via, err)
		}
	}
}

func TestSessionCertificates(t *testing.T) {
	server := newSecureSite(t, tagged(disk(1)))
	env, source := newEnv(t), Source{Location: server.URL + "/disk.img"}
	wantError(t, fetchError(t, env, source), true, "SSL_CERT_FILE")
	env["SSL_CERT_FILE"] = write(t, []byte("not PEM"))
	wantError(t, fetchError(t, env, source), true, "PEM file")
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	for _, saved := range []string{certificate, "\ufeff" + strings.ReplaceAll(certificate, "\n", "\r\n")} {
		env := newEnv(t)
		env["SSL_CERT_FILE"] = write(t, []byte(saved))
		fetches(t, env, source, disk(1))
	}
}
