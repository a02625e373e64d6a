package image

import (
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

// mirror returns a fetcher whose catalog points at a site, in place of the publishers.
func mirror(t *testing.T, s *site) *fetcher {
	f := &fetcher{env: newEnv(t), catalog: map[string]release{}, stall: time.Minute, glance: time.Minute}
	for name, r := range catalog {
		folder, err := url.Parse(r.folder)
		if err != nil || folder.Scheme != "https" {
			t.Fatalf("%s is at %s", name, r.folder)
		}
		r.folder = s.URL + folder.Path
		f.catalog[name] = r
	}
	return f
}

func publish(r release, content []byte, checksums string) http.HandlerFunc {
	files := http.NewServeMux()
	folder, _ := url.Parse(r.folder)
	files.Handle(folder.Path+r.image, tagged(content))
	files.Handle(folder.Path+r.checksums, tagged([]byte(checksums)))
	return files.ServeHTTP
}

func TestEachPublishersChecksumFile(t *testing.T) {
	forms := map[string]string{
		"debian":   "OTHEROTHER  NAME.json\nSUM512  NAME\n",
		"ubuntu":   "OTHER *x-NAME\r\nSUM256 *NAME\r\n",
		"rocky":    "# NAME: 300000 bytes\nSHA256 (NAME) = SUM256\n",
		"alma":     "OTHER  AlmaLinux-dated.qcow2\nSUM256  NAME",
		"fedora":   "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\nSHA256 (UKI.qcow2) = OTHER\nSHA256 (NAME) = SUM256\n-----BEGIN PGP SIGNATURE-----\n",
		"opensuse": "SUM256 Leap-Build1.2.qcow2\n",
	}
	s := newSite(t, nil)
	f := mirror(t, s)
	for _, name := range CatalogNames() {
		r := f.catalog[name]
		publisher, _, _ := strings.Cut(name, "-")
		checksums := strings.NewReplacer("NAME", r.image, "OTHER", sum(nil), "SUM256", sum(disk(1)),
			"SUM512", fmt.Sprintf("%X", sha512.Sum512(disk(1)))).Replace(forms[publisher])

		s.set(publish(r, disk(2), checksums))
		_, err := f.fetch(t.Context(), Source{Location: name})
		wantError(t, err, true, "middle of an update")

		s.set(publish(r, disk(1), checksums))
		file, err := f.fetch(t.Context(), Source{Location: name})
		holds(t, file, err, disk(1))
	}
}

func TestCatalogFollowsThePublisherAndWorksOffline(t *testing.T) {
	s := newSite(t, status(http.StatusNotFound))
	f := mirror(t, s)
	r, source := f.catalog["ubuntu-24.04"], Source{Location: "ubuntu-24.04"}
	gives := func(source Source, want []byte) {
		t.Helper()
		file, err := f.fetch(t.Context(), source)
		holds(t, file, err, want)
	}
	_, err := f.fetch(t.Context(), source)
	wantError(t, err, true, "SHA256SUMS answered 404")
	s.set(publish(r, disk(1), sum(disk(1))+" *another.img\n"))
	_, err = f.fetch(t.Context(), source)
	wantError(t, err, true, "has no checksum for "+r.image)
	gives(Source{source.Location, sum(disk(1))}, disk(1))
	s.wantGets(t, "")

	for _, content := range [][]byte{disk(1), disk(2)} {
		s.set(publish(r, content, sum(content)+" *"+r.image))
		gives(source, content)
		gives(source, content)
		s.wantGets(t, "")
	}
	s.Close()
	gives(source, disk(2))
}
