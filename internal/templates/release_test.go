package templates_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	pt "github.com/drover-vm/drover/internal/provider/providertest"
)

// vaultKeys are the least that the role needs. The loader puts a stand-in for each file that is not there.
const vaultKeys = `tls: {certificate: {file: none}, key: {file: none}}, etcd: {urls: "https://etcd.invalid:2379"}`

// newMirror serves a release of Vault behind a login. Version 1.0.1 differs from its sum, and 1.0.2 has none.
func newMirror(t *testing.T) (url, sum string) {
	dir := t.TempDir()
	cmd := exec.Command("sh", "-ec", `
		echo program >vault; /usr/bin/python3 -m zipfile -c whole.zip vault; sum=$(sha256sum <whole.zip | cut -c1-64)
		for v in 1.0.0 1.0.1 1.0.2; do
			mkdir $v; cp whole.zip $v/vault_${v}_linux_$0.zip
			printf '%064d  %s\n%s  %s\n' 0 vault_${v}_linux_$0.zip.sig $sum vault_${v}_linux_$0.zip >$v/vault_${v}_SHA256SUMS
		done
		echo more >>1.0.1/vault_1.0.1_linux_$0.zip; sed -i 2d 1.0.2/*SUMS; printf %s $sum`, runtime.GOARCH)
	cmd.Dir = dir
	out, err := cmd.Output()
	check(t, err)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2$'" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	t.Cleanup(mirror.Close)
	return strings.Replace(mirror.URL, "//", "//me:hunter2$'@", 1), string(out)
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
		g := newStandIn(t, "openssl", "systemctl", "id")
		for _, tool := range []string{"awk", "curl", "mktemp", "python3", "rm", "sed", "uname"} {
			check(t, os.Symlink("/usr/bin/"+tool, g.root+"/bin/"+tool))
		}
		check(t, os.MkdirAll(g.root+"/var/tmp", 0o755))
		console := g.boot(first(t, loadBox(t, `roles: {vault: {`+vaultKeys+`, mirror: "`+mirror+`", `+test.keys+`}}`)))
		want := []string{"done", "program\n"}
		if test.complaint != "" {
			want = []string{"vault: installing", ""}
		}
		outcome, _, _ := strings.Cut(g.outcome(), " exited")
		pt.Equal(t, test.keys, []string{outcome, g.read("/usr/local/bin/vault")}, want)
		if left, _ := os.ReadDir(g.root + "/var/tmp"); len(left) > 0 || !strings.Contains(console, test.complaint) || strings.Contains(console, "hunter2") {
			t.Errorf("%s leaves %v, and says:\n%s", test.keys, left, console)
		}
	}
}

func TestAPrebuiltImageGetsNoDownloadAndNoPackage(t *testing.T) {
	t.Parallel()
	m := first(t, loadBox(t, `roles: {
		vault: {install: false, `+vaultKeys+`}, chrony: {install: false, servers: a.invalid},
		fluent_bit: {install: false, forward: {host: logs.invalid}}}`))
	image := func(programs ...string) *standIn {
		g := newStandIn(t, append(programs, "apt-get", "curl", "openssl", "systemctl", "useradd")...)
		write(t, g.root+"/opt/fluent-bit/bin/fluent-bit", "")
		return g
	}
	g := image("chronyd", "vault")
	g.boot(m)
	pt.Equal(t, "outcome", g.outcome(), "done")
	const account = "useradd --system --user-group --no-create-home --home-dir /nonexistent --shell /bin/false "
	pt.Equal(t, "commands", g.calls(), []string{
		"systemctl --quiet is-enabled chronyd", "systemctl restart chronyd",
		account + "fluentbit", "systemctl daemon-reload", account + "vault", "systemctl daemon-reload",
	})
	wantLines(t, image("chronyd").boot(m), "The image has no vault, and the role has `install: false`.")
	wantLines(t, image("vault").boot(m), "drover: chrony: finding it in the image exited with status 127")
}
