package templates_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_6/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

type ignitionConfig struct{ types.Config }

// ignitionOf returns a machine's configuration, after checking it with the real validator.
func ignitionOf(t *testing.T, m templates.Machine) (config ignitionConfig) {
	t.Helper()
	text := rt.Render(t, m)["config.ign"]
	check.NoError(t, json.Unmarshal([]byte(text), &config))
	// Debian 12's validator knows no spec after 3.3, and these configurations use no later field.
	check.NoError(t, rt.Validate(t, "config.ign", strings.NewReplacer(`"3.4.0"`, `"3.3.0"`, `"3.5.0"`, `"3.3.0"`, `"3.6.0"`, `"3.3.0"`).Replace(text)))
	return config
}

func fetch(t *testing.T, r types.Resource) string {
	url, err := dataurl.DecodeString(*r.Source)
	check.NoError(t, err)
	content := url.Data
	if r.Compression != nil && *r.Compression == "gzip" {
		reader, err := gzip.NewReader(bytes.NewReader(content))
		check.NoError(t, err)
		content, err = io.ReadAll(reader)
		check.NoError(t, err)
	}
	if hash := r.Verification.Hash; hash != nil {
		check.Equal(t, "hash", *hash, fmt.Sprintf("sha512-%x", sha512.Sum512(content)))
	}
	return string(content)
}

func (c ignitionConfig) files(t *testing.T) map[string]string {
	files := map[string]string{}
	for _, f := range c.Storage.Files {
		for _, part := range append([]types.Resource{f.Contents}, f.Append...) {
			if part.Source != nil {
				files[f.Path] += fetch(t, part)
			}
		}
	}
	return files
}

func TestTheUsersIgnitionIsMergedInItsOwnVersion(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("large\n", 20_000)
	for minor := range 7 {
		version := fmt.Sprintf("3.%d.0", minor)
		m := rt.First(t, rt.LoadBox(t, `ignition: user.ign, files: {/etc/large: {file: large}}`, "large", large, "user.ign", `{
			"ignition": {"version": "`+version+`"},
			"passwd": {"users": [{"name": "core", "groups": ["docker"], "sshAuthorizedKeys": ["theirs"]}]},
			"systemd": {"units": [{"name": "theirs.service", "enabled": true}]},
			"storage": {"files": [
				{"path": "/etc/theirs", "contents": {"source": "data:,theirs"}},
				{"path": "/etc/hostname", "contents": {"source": "data:,packed", "compression": "gzip"}}]}}`))
		config := ignitionOf(t, m)
		check.Equal(t, "version", config.Ignition.Version, version)
		check.Equal(t, "users", config.Passwd.Users, []types.PasswdUser{
			{Name: "core", Groups: []types.Group{"docker"}, SSHAuthorizedKeys: []types.SSHAuthorizedKey{"theirs", types.SSHAuthorizedKey(m.LoginKey)}},
		})
		check.Equal(t, "units", config.Systemd.Units[0].Name+" "+config.Systemd.Units[1].Name, "theirs.service drover-firstboot.service")
		files := config.files(t)
		check.Equal(t, "files", []string{files["/etc/theirs"], files["/etc/hostname"], files["/etc/ssh/ssh_host_ed25519_key"]},
			[]string{"theirs", "s-box\n", m.HostKey.Private})
		check.Equal(t, "a large file arrives", files["/etc/large"] == large, true)
		check.Equal(t, "it is compressed", len(rt.Render(t, m)["config.ign"]) < len(large)/4, true)
	}
}

func TestAnIgnitionFileThatReplacesItselfKeepsDroversPart(t *testing.T) {
	t.Parallel()
	const theirs = `{"ignition": {"version": "3.4.0", "config": {"replace": {"source": "https://config.invalid/"}}}}`
	config := ignitionOf(t, rt.First(t, rt.LoadBox(t, "ignition: user.ign", "user.ign", theirs)))
	check.Equal(t, "the replacement", config.Ignition.Config.Replace.Source, nil)
	check.Equal(t, "the nested file", fetch(t, config.Ignition.Config.Merge[0]), theirs)
	check.Equal(t, "hostname", config.files(t)["/etc/hostname"], "s-box\n")
}

func TestAMaskThatBreaksTheUsersIgnitionStillRenders(t *testing.T) {
	t.Parallel()
	const theirs = `{"ignition": {"version": "3.4.0"}, "storage": {"files": [{"path": "/etc/a", "contents": {"source": "data:;base64,%s"}}]}}`
	m := rt.First(t, rt.LoadBox(t, "ignition: user.ign, password: correct-horse", "user.ign", fmt.Sprintf(theirs, "Y29ycmVjdC1ob3JzZQ==")))
	check.Equal(t, "the nested file", fetch(t, ignitionOf(t, masked(m)).Ignition.Config.Merge[0]), fmt.Sprintf(theirs, "********"))
}

func TestRegistryCredentialsGoToTheImagesRegistry(t *testing.T) {
	t.Parallel()
	for image, registry := range map[string]string{
		"haproxy:3.0": "docker.io", "team/haproxy": "docker.io", "localhost/haproxy": "localhost", "mirror.invalid:5000/a/haproxy": "mirror.invalid:5000",
	} {
		files := ignitionOf(t, rt.First(t, rt.LoadBox(t, `guest: ignition, roles: {haproxy: {stats: {}, image: "`+image+`", registry: {user: me, password: pw}}}`))).files(t)
		check.Equal(t, image, files["/etc/drover/haproxy-auth.json"], `{"auths":{"`+registry+`":{"auth":"bWU6cHc="}}}`)
		check.Equal(t, "TLS goes unchecked", strings.Contains(files["/etc/drover/firstboot"], "--tls-verify=false"), false)
	}
}

func TestFlatcarIsAskedForPodmanAndKeepsTheUsersExtensions(t *testing.T) {
	t.Parallel()
	const path, roles = "/etc/flatcar/enabled-sysext.conf", "roles: {dnsmasq: {}, haproxy: {stats: {}}}, "
	for keys, want := range map[string][]string{
		"guest: ignition":            {},
		roles + "guest: ignition":    {"podman"},
		roles + "ignition: user.ign": {"zfs", "podman"},
		roles + "guest: ignition, files: {" + path + ": {content: python}}": {"python", "podman"},
	} {
		m := rt.First(t, rt.LoadBox(t, keys, "user.ign",
			`{"ignition": {"version": "3.3.0"}, "storage": {"files": [{"path": "`+path+`", "contents": {"source": "data:,zfs"}}]}}`))
		check.Equal(t, keys, strings.Fields(ignitionOf(t, m).files(t)[path]), want)
	}
}

func TestUpdatesWaitForFirstBoot(t *testing.T) {
	t.Parallel()
	unit := ignitionOf(t, rt.First(t, rt.LoadBox(t, "guest: ignition"))).Systemd.Units[0]
	rt.WantLines(t, *unit.Contents, "Type=oneshot", "Before=zincati.service locksmithd.service")
}
