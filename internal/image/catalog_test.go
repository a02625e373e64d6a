package image

import (
	"crypto/sha512"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/drover-vm/drover/test/check"
)

// mirror returns a fetcher whose catalog points to the test server, and trusts the test key instead of the publishers' keys.
func mirror(t *testing.T, s *testServer) *fetcher {
	f := &fetcher{env: s.env(t), catalog: map[string]release{}, stallTimeout: time.Minute, checkTimeout: time.Minute}
	for name, r := range catalog {
		folder, err := url.Parse(r.folder)
		if err != nil || folder.Scheme != "https" {
			t.Fatalf("%s is at %s", name, r.folder)
		}
		if r.folder = s.URL + folder.Path; r.origins != nil {
			r.origins = []string{s.URL + "/origin/", s.URL + "/archive/"}
		}
		if r.key != nil {
			r.key = publisher().public(t)
		}
		f.catalog[name] = r
	}
	return f
}

// folder is the files that a publisher serves, by name.
type folder map[string][]byte

func (files folder) serve(w http.ResponseWriter, r *http.Request) {
	content, ok := files[path.Base(r.URL.Path)]
	if !ok {
		http.NotFound(w, r)
		return
	}
	withETag(content)(w, r)
}

// publish returns the files of a release, signed in the same way as the real publisher signs them.
func publish(t *testing.T, by signer, r release, content []byte, checksums string) folder {
	files := folder{r.image: content, r.checksums: []byte(checksums)}
	switch {
	case r.key == nil:
	case r.signature == "":
		files[r.checksums] = by.clearsign(t, checksums)
	case strings.HasPrefix(r.image, "Leap"):
		files[r.signature] = armored(t, openpgp.SignatureType, by.signV3(t, checksums))
	default:
		files[r.signature] = armored(t, openpgp.SignatureType, by.sign(t, checksums))
	}
	return files
}

func TestEachPublishersChecksumFile(t *testing.T) {
	forms := map[string]string{
		"debian":   "OTHEROTHER  NAME.json\nSUM512  NAME\n",
		"ubuntu":   "OTHER *x-NAME\r\nSUM256 *NAME\r\n",
		"rocky":    "# NAME: 300000 bytes\nSHA256 (NAME) = SUM256\nSHA256 (Rocky-dated.qcow2) = OTHER\n",
		"alma":     "OTHER  AlmaLinux-dated.qcow2\nSUM256  NAME",
		"fedora":   "SHA256 (UKI.qcow2) = OTHER\nSHA256 (NAME) = SUM256\n",
		"opensuse": "SUM256 Leap-16.0-Minimal-VM.x86_64-Cloud-Build1.2.qcow2\n",
	}
	s := newServer(t, nil)
	f := mirror(t, s)
	for _, name := range CatalogNames() {
		r := f.catalog[name]
		maker, _, _ := strings.Cut(name, "-")
		checksums := strings.NewReplacer("NAME", r.image, "OTHER", sum(nil), "SUM256", sum(disk(1)),
			"SUM512", fmt.Sprintf("%X", sha512.Sum512(disk(1)))).Replace(forms[maker])

		s.set(publish(t, publisher(), r, disk(2), checksums).serve)
		_, err := f.fetch(t.Context(), Source{Location: name})
		check.PermanentWithRemedy(t, err, "middle of an update")

		s.set(publish(t, publisher(), r, disk(1), checksums).serve)
		file, err := f.fetch(t.Context(), Source{Location: name})
		checkContent(t, file, err, disk(1))
		s.set(publish(t, publisher(), r, nil, checksums).serve)
		edition, err := f.identify(t.Context(), Source{Location: name})
		check.NoError(t, err)
		check.Equal(t, name+"'s edition", edition, Edition{ID: file.Edition})
	}
}

func TestCatalogFollowsThePublisherAndWorksOffline(t *testing.T) {
	s := newServer(t, status(http.StatusNotFound))
	f := mirror(t, s)
	r, source := f.catalog["ubuntu-24.04"], Source{Location: "ubuntu-24.04"}
	gives := func(source Source, want []byte) {
		t.Helper()
		file, err := f.fetch(t.Context(), source)
		checkContent(t, file, err, want)
	}
	_, err := f.fetch(t.Context(), source)
	check.PermanentWithRemedy(t, err, "SHA256SUMS answered 404")
	s.set(publish(t, publisher(), r, disk(1), sum(disk(1))+" *another.img\n").serve)
	_, err = f.fetch(t.Context(), source)
	check.PermanentWithRemedy(t, err, "has no checksum for "+r.image)
	gives(Source{source.Location, sum(disk(1))}, disk(1))
	s.wantGets(t, "")

	for _, content := range [][]byte{disk(1), disk(2)} {
		s.set(publish(t, publisher(), r, content, sum(content)+" *"+r.image).serve)
		gives(source, content)
		gives(source, content)
		s.wantGets(t, "")
	}
	s.Close()
	gives(source, disk(2))
}

func TestFedoraComesFromWhicheverServerHasIt(t *testing.T) {
	r := catalog["fedora-43"]
	checksums := "SHA256 (" + r.image + ") = " + sum(disk(1)) + "\n"
	whole, wrong := publish(t, publisher(), r, disk(1), checksums).serve, publish(t, publisher(), r, disk(2), checksums).serve
	missing, down := status(http.StatusNotFound), status(http.StatusServiceUnavailable)
	unasked := func(_ http.ResponseWriter, r *http.Request) { t.Errorf("Drover asked for %s", r.URL) }
	for name, c := range map[string]struct {
		mirror, origin, archive http.HandlerFunc
		sha256, failure         string
	}{
		"a good mirror":               {mirror: whole, origin: wrong, archive: unasked},
		"a mirror that lags":          {mirror: missing, origin: whole, archive: unasked},
		"a mirror that is down":       {mirror: down, origin: whole, archive: unasked},
		"a mirror with a wrong file":  {mirror: wrong, origin: whole, archive: unasked},
		"an archived release":         {mirror: missing, origin: missing, archive: whole},
		"one with the user's sha256":  {mirror: missing, origin: missing, archive: whole, sha256: sum(disk(1))},
		"a wrong file in the archive": {mirror: missing, origin: missing, archive: wrong, failure: "its checksum is"},
		"a release that is gone":      {mirror: missing, origin: missing, archive: missing, failure: "CHECKSUM answered 404"},
	} {
		t.Run(name, func(t *testing.T) {
			servers := http.NewServeMux()
			servers.Handle("/pub/", c.mirror)
			servers.Handle("/origin/", c.origin)
			servers.Handle("/archive/", c.archive)
			file, err := mirror(t, newServer(t, servers.ServeHTTP)).fetch(t.Context(), Source{"fedora-43", c.sha256})
			if c.failure != "" {
				check.PermanentWithRemedy(t, err, c.failure)
				return
			}
			checkContent(t, file, err, disk(1))
		})
	}
}
