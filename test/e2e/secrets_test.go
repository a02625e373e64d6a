//go:build lab

package e2e

import (
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// secretMarker is the prefix of every secret in these tests.
const secretMarker = "hunter2hunter2hunter2"

var base64Run = regexp.MustCompile(`[A-Za-z0-9+/]{24,}`)

func holdsSecret(text string) bool { return holds(text, secretMarker) }

// holds looks for a secret in the text. It also decodes any base64 there, at any alignment and to any depth.
func holds(text, secret string) bool {
	if strings.Contains(text, secret) {
		return true
	}
	for _, run := range base64Run.FindAllString(text, -1) {
		for shift := range 4 {
			if decoded, _ := base64.RawStdEncoding.DecodeString(run[shift:]); holds(string(decoded), secret) {
				return true
			}
		}
	}
	return false
}

func wantNoSecret(t *testing.T, where, text string) {
	t.Helper()
	if text == "" {
		t.Errorf("%s is empty", where)
	}
	if holdsSecret(text) {
		t.Errorf("a secret is in %s:\n%.3000q", where, text)
	}
}

// wantNoSecretAtRest searches the histories, Drover's folders, and all of libvirt's files except volumes.
func wantNoSecretAtRest(u *user, stack string) {
	u.t.Helper()
	for id, history := range u.histories(stack) {
		wantNoSecret(u.t, "the history of "+id, string(history))
	}
	for _, root := range []string{u.home, filepath.Join(u.dir, "cache"), "/etc/libvirt", "/run/libvirt", "/var/log/libvirt"} {
		check.NoError(u.t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil //nolint:nilerr // a folder that is not there holds nothing
			}
			content, _ := os.ReadFile(path)
			wantNoSecret(u.t, path, path+string(content))
			return nil
		}))
	}
}

func TestNoSecretIsInTheClear(t *testing.T) {
	u := newUser(t, strings.NewReplacer("SECRET", secretMarker, "$LAB_ADDRESS", os.Getenv("LAB_ADDRESS")).Replace(testdata(t, "secrets.yaml")))
	u.write("secret.txt", secretMarker+"-file\n")
	u.write("network.yaml", "version: 2\nwifis: {w: {access-points: {home: {password: "+secretMarker+"-wifi}}}}\n")
	u.write("user.ign", `{"ignition":{"version":"3.3.0"},"passwd":{"users":[{"name":"x","passwordHash":"`+secretMarker+`-ign"}]}}`)
	u.env = append(u.env, "PLANTED="+secretMarker+"-env")

	// First check that the search can find a secret.
	check.Equal(t, "render --show-secrets holds one", holdsSecret(u.must("render", "--show-secrets")), true)
	check.Equal(t, "one is found in base64", holdsSecret(base64.StdEncoding.EncodeToString([]byte("x"+secretMarker))), true)

	for _, run := range []result{
		u.run("validate").expect(0),
		u.run("plan").expect(0, "create"),
		u.run("plan", "--json").expect(0),
		u.run("up", "--set", "defaults.image=http://me:"+secretMarker+"@"+os.Getenv("LAB_ADDRESS")+"/none.qcow2?key="+secretMarker).expect(1, "404"),
		u.run("up").expect(1, "not done after 1s"),
		u.run("plan", "--set", "groups.cloud.password="+secretMarker+"-new").expect(0, "provision", "; password; "),
		u.run("status", "--json").expect(0),
		u.run("doctor").expect(0),
	} {
		wantNoSecret(t, strings.Join(run.args[:1], " "), run.stdout+run.stderr)
	}
	wantNoSecretAtRest(u, "hush")
	check.Equal(t, "the guest's own disk holds one", holdsSecret(tool(t, "cat", "/var/lib/libvirt/images/hush-cloud-cloudinit-disk")), true)
}
