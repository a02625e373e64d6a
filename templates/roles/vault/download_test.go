package vault_test

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"

	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

// newReleases fills a folder with releases of Vault. Version 1.0.1 does not match its checksum, and 1.0.2 has none.
func newReleases(t *testing.T) (dir, sum string) {
	dir = t.TempDir()
	cmd := exec.Command("sh", "-ec", `
		echo program >vault; /usr/bin/python3 -m zipfile -c whole.zip vault; sum=$(sha256sum <whole.zip | cut -c1-64)
		for v in 1.0.0 1.0.1 1.0.2; do
			mkdir $v; cp whole.zip $v/vault_${v}_linux_$0.zip
			printf '%064d  %s\n%s  %s\n' 0 vault_${v}_linux_$0.zip.sig $sum vault_${v}_linux_$0.zip >$v/vault_${v}_SHA256SUMS
		done
		echo more >>1.0.1/vault_1.0.1_linux_$0.zip; sed -i 2d 1.0.2/*SUMS; printf %s $sum`, runtime.GOARCH)
	cmd.Dir = dir
	out, err := cmd.Output()
	check.NoError(t, err)
	return dir, string(out)
}

// newMirror serves those releases behind a login.
func newMirror(t *testing.T) (url, sum string) {
	dir, sum := newReleases(t)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2$'" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	t.Cleanup(mirror.Close)
	return strings.Replace(mirror.URL, "//", "//me:hunter2$'@", 1), sum
}

func TestADownloadIsInstalledOnlyWithTheRightSum(t *testing.T) {
	t.Parallel()
	mirror, sum := newMirror(t)
	for _, test := range []struct{ keys, complaint string }{
		{"version: v1.0.0", ""},
		{"version: 1.0.2, sha256: " + sum, ""},
		{"version: 1.0.1", "and should have " + sum},
		{"version: 1.0.2", "and should have one in the list of sums"},
		{"version: 1.0.0, sha256: " + strings.Repeat("a", 64), "has the SHA-256 " + sum + ", and should have aaaa"},
		{"version: 1.0.3", "404"},
	} {
		installVault(t, `exec /usr/bin/curl "$@"`, `mirror: "`+mirror+`", `+test.keys, test.complaint)
	}
}

// installVault boots a guest whose curl is a shell script. Vault must be installed, unless a complaint is expected.
func installVault(t *testing.T, curl, keys, complaint string) {
	t.Helper()
	g := rt.NewGuest(t, "openssl", "systemctl", "id")
	g.Fake("curl", curl)
	for _, tool := range []string{"awk", "base64", "gpgv", "mktemp", "python3", "rm", "sed", "uname"} {
		check.NoError(t, os.Symlink("/usr/bin/"+tool, g.Root+"/bin/"+tool))
	}
	check.NoError(t, os.MkdirAll(g.Root+"/var/tmp", 0o755))
	console := g.Boot(rt.First(t, rt.LoadBox(t, `roles: {vault: {`+rt.VaultKeys+`, `+keys+`}}`)))
	want := []string{"done", "program\n"}
	if complaint != "" {
		want = []string{"vault: installing", ""}
	}
	outcome, _, _ := strings.Cut(g.Outcome(), " exited")
	check.Equal(t, keys, []string{outcome, g.Read("/usr/local/bin/vault")}, want)
	if left, _ := os.ReadDir(g.Root + "/var/tmp"); len(left) > 0 || !strings.Contains(console, complaint) || strings.Contains(console, "hunter2") {
		t.Errorf("%s leaves %v, and says:\n%s", keys, left, console)
	}
}

func TestOnlyAnArchiveMayBeRedirectedToHTTP(t *testing.T) {
	t.Parallel()
	dir, sum := newReleases(t)
	files := http.FileServer(http.Dir(dir))
	plain := httptest.NewServer(files)
	defer plain.Close()
	// The first folder in the path says which files go to plain HTTP.
	secure := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		redirected, file, _ := strings.Cut(r.URL.Path[1:], "/")
		if redirected == "all" || strings.HasSuffix(file, ".zip") {
			http.Redirect(w, r, plain.URL+"/"+file, http.StatusFound)
			return
		}
		http.StripPrefix("/"+redirected, files).ServeHTTP(w, r)
	}))
	defer secure.Close()
	rt.Write(t, dir+"/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	curl := `CURL_CA_BUNDLE=` + dir + `/ca.pem exec /usr/bin/curl "$@"`
	installVault(t, curl, `version: 1.0.0, mirror: "`+secure.URL+`/all"`, "redirects 1.0.0/vault_1.0.0_SHA256SUMS to an insecure address")
	installVault(t, curl, `version: 1.0.0, mirror: "`+secure.URL+`/all", sha256: `+sum, "")
	installVault(t, curl, `version: 1.0.0, mirror: "`+secure.URL+`/archives"`, "")
}

func TestSumsFromHashiCorpNeedItsSignature(t *testing.T) {
	t.Parallel()
	const keyPath = "/etc/drover/vault-release.asc"
	builtIn := rt.Written(t, rt.Render(t, rt.First(t, rt.LoadBox(t, `roles: {vault: {`+rt.VaultKeys+`}}`)))["user-data"])[keyPath]
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(builtIn))
	check.NoError(t, err)
	check.Equal(t, "keys", len(keys), 1)
	check.Equal(t, "fingerprint", fmt.Sprintf("%X", keys[0].PrimaryKey.Fingerprint), "C874011F0AB405110D02105534365D9472D7468F")

	dir, sum := newReleases(t)
	publisher, err := openpgp.NewEntity("Publisher", "", "", nil)
	check.NoError(t, err)
	var public, signature strings.Builder
	block, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	check.NoError(t, err)
	check.NoError(t, errors.Join(publisher.Serialize(block), block.Close()))
	rt.Write(t, dir+"/key.asc", public.String())
	sums, err := os.ReadFile(dir + "/1.0.0/vault_1.0.0_SHA256SUMS")
	check.NoError(t, err)
	check.NoError(t, openpgp.DetachSign(&signature, publisher, bytes.NewReader(sums), nil))
	rt.Write(t, dir+"/1.0.0/vault_1.0.0_SHA256SUMS.sig", signature.String())
	rt.Write(t, dir+"/1.0.1/vault_1.0.1_SHA256SUMS.sig", signature.String())

	// This curl uses no network: it copies from the folder. With trust, it also gives the guest the test's key.
	curl := `read -r url; file=${url##*/}; url=${url%/*}; cat ` + dir + `/${url##*/}/$file >$file || exit 22`
	trust := "cat " + dir + "/key.asc >" + keyPath + "; "
	installVault(t, trust+curl, "version: 1.0.0", "")
	installVault(t, curl, "version: 1.0.0", "does not have a valid signature")
	installVault(t, trust+curl, "version: 1.0.1", "does not have a valid signature")
	installVault(t, trust+curl, "version: 1.0.2", "vault_1.0.2_SHA256SUMS.sig: No such file")
	installVault(t, curl, "version: 1.0.2, sha256: "+sum, "")
}
