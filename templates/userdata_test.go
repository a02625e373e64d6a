package templates_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/drover-vm/drover/internal/cloudinit"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	check.Must(writer.Write([]byte(text)))(t)
	check.NoError(t, writer.Close())
	return packed.String()
}

// including returns user-data that makes cloud-init fetch a text from a local file.
func including(t *testing.T, text string) string {
	return "#include\nfile://" + rt.Write(t, filepath.Join(t.TempDir(), "included"), text) + "\n"
}

// seedFor returns the user-data of a machine whose `cloud_init` has these files.
func seedFor(t *testing.T, files ...string) string {
	var names, beside []string
	for i, text := range files {
		names = append(names, fmt.Sprint("file", i))
		beside = append(beside, names[i], text)
	}
	return rt.Render(t, rt.First(t, rt.LoadBox(t, "cloud_init: ["+strings.Join(names, ", ")+"]", beside...)))["user-data"]
}

// cloud-init reads each file twice: alone, and as a part of Drover's seed.
// Each cloud-config is also given through an #include, so that Drover's rules in Go and in cloudmerge.py are both tested.
func TestUserDataKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	files := check.Must(txtar.ParseFile("testdata/userdata.txtar"))(t).Files
	const config = "#cloud-config\nfinal_message: schön\n"
	encoded := base64.StdEncoding.EncodeToString
	names, texts := []string{}, []string{}
	add := func(name, text string) { names, texts = append(names, name), append(texts, text, seedFor(t, text)) }
	for _, file := range files {
		text := string(file.Data)
		if add(file.Name, text); cloudinit.TypeOf(text) == cloudinit.Config {
			add(file.Name+", included", including(t, text))
		} else if cloudinit.TypeOf(text) == cloudinit.Message {
			add(file.Name+", with CRLF", strings.ReplaceAll(text, "\n", "\r\n"))
			add(file.Name+", compressed", gzipped(t, text))
		}
	}
	add("an empty file", "")
	add("gzip", gzipped(t, config))
	add("include-once", strings.Replace(including(t, config), "#include", "#include-once", 1))
	add("a carriage return in a script", "#!/bin/sh\ntr -d '\r'\n")
	add("encoded parts", "Content-Type: multipart/mixed; boundary=b\nMIME-Version: 1.0\n\n"+
		"--b\nContent-Type: text/cloud-config\nContent-Transfer-Encoding: base64\n\n"+encoded([]byte(config))+"\n"+
		"--b\nContent-Type: application/x-gzip\nContent-Transfer-Encoding: base64\n\n"+encoded([]byte(gzipped(t, "#!/bin/sh\ntrue\n")))+"\n--b--\n")

	for i, differences := range cloudInit[[]string](t, "compare", texts...) {
		check.Equal(t, names[i], differences, []string{})
	}
}

func TestTheComparisonFindsEachKindOfDifference(t *testing.T) {
	t.Parallel()
	alone := "#cloud-config\nflag: 1\nfqdn: a.test\nruncmd: [a]\nusers: [ann]\n"
	got := cloudInit[[]string](t, "compare", alone, seedFor(t, "#cloud-config\nflag: true\nhostname: b\nfqdn: a.test\nruncmd: [b]\n", "#!/bin/sh\n"))
	check.Equal(t, "differences", got[0], []string{"flag", "runcmd", "the host's names", "users", "scripts"})
}

func TestEntriesAddUpInOrderWhateverTheirForm(t *testing.T) {
	t.Parallel()
	config := func(n int) string {
		return fmt.Sprintf("#cloud-config\nruncmd: [c%d]\nwrite_files: [{path: /f%[1]d}]\nlast: %[1]d\nntp: {servers: [s%[1]d]}\nusers: [u%[1]d]\n", n)
	}
	seed := seedFor(t,
		"## template: jinja\n"+config(1), including(t, config(2)), config(3), including(t, config(4)),
		"Content-Type: multipart/mixed; boundary=b\nMIME-Version: 1.0\n\n--b\n\n"+config(0)+"--b\n\n"+config(5)+"--b--\n",
		"#cloud-config-jsonp\n"+`[{"op": "remove", "path": "/ntp/servers/0"}]`,
		including(t, "#cloud-config\nssh_keys: {ed25519_private: theirs, rsa_private: theirs}\n"))
	got := cloudInit[struct {
		Config struct {
			Last   int
			Runcmd []string
			Users  []json.RawMessage
			Files  []rt.CloudFile    `json:"write_files"`
			Keys   map[string]string `json:"ssh_keys"`
			NTP    struct{ Servers []string }
		}
		Warnings []string
	}](t, "read", seed)[0]

	check.Equal(t, "runcmd, after Drover's guard", got.Config.Runcmd[1:], []string{"c1", "c2", "c3", "c4", "c5"})
	check.Equal(t, "the last value", got.Config.Last, 5)
	check.Equal(t, "the patched list", got.Config.NTP.Servers, []string{"s2", "s3", "s4", "s5"})
	check.Equal(t, "users", fmt.Sprintf("%s", got.Config.Users[1:]), `["u1" "u2" "u3" "u4" "u5"]`)
	files := got.Config.Files
	check.Equal(t, "files", []string{files[0].Path, files[len(files)-5].Path, files[len(files)-1].Path}, []string{"/etc/drover/env", "/f1", "/f5"})
	check.Equal(t, "host keys", []string{got.Config.Keys["ed25519_private"][:10], got.Config.Keys["rsa_private"]}, []string{"-----BEGIN", "theirs"})
	check.Equal(t, "warnings", got.Warnings, []string{"ssh_keys.ed25519_private is not used: the Ed25519 host key is Drover's own"})
}

func TestDroverCanLogInIfItsHandlerCannotStart(t *testing.T) {
	t.Parallel()
	seed := seedFor(t, "## template: jinja\n#cloud-config\nusers: [ann]\n")
	broken := strings.Replace(seed, "cloud_config.CloudConfigPartHandler(", "cloud_config.Renamed(", 1)
	got := cloudInit[userData](t, "read", broken)[0]
	check.Equal(t, "users", []string{got.login(t).Name, string(got.Config.Users[len(got.Config.Users)-1])}, []string{"drover", `"ann"`})
	check.Equal(t, "cloud-init reports the failure", len(got.Warnings) > 0, true)
}

func TestTheKeysOfAnInlineMapKeepTheirType(t *testing.T) {
	t.Parallel()
	const config = `{map: {"on": 1, "010": 3, 011: 4}}`
	seed := rt.Render(t, rt.First(t, rt.LoadBox(t, "cloud_init: "+config)))["user-data"]
	check.Equal(t, "differences", cloudInit[[]string](t, "compare", "#cloud-config\n"+config, seed)[0], []string{})
}
