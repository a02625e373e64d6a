package templates_test

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

// userData is the result of cloud-init's own parsing of the user-data.
type userData struct {
	Config struct {
		Hostname, Timezone string
		Packages, Bootcmd  []string
		Runcmd             []string
		Users              []json.RawMessage
		Files              []rt.CloudFile    `json:"write_files"`
		Keys               map[string]string `json:"ssh_keys"`
		NTP                struct{ Servers []string }
		Plain              json.RawMessage
	}
	Scripts  map[string]string
	Warnings []string
}

type cloudUser struct {
	Name, Shell, Sudo string
	Keys              []string `json:"ssh_authorized_keys"`
	Hash              string   `json:"hashed_passwd"`
	Lock              bool     `json:"lock_passwd"`
}

func (u userData) login(t *testing.T) (user cloudUser) {
	check.NoError(t, json.Unmarshal(u.Config.Users[0], &user))
	return user
}

func TestPartsAddUp(t *testing.T) {
	t.Parallel()
	const script = "#!/bin/sh\necho café\n"
	s := rt.Load(t, `
name: s
defaults:
  image: debian-12
  password: correct-horse
  files: {/etc/files: {content: files}}
  cloud_init:
    - {timezone: early, packages: [a], runcmd: [a], ntp: {servers: [a]}, write_files: [{path: /etc/a, content: a}], users: [default]}
    - saved.yaml
groups:
  plain: {}
  mixed: {cloud_init: [script.sh, template.yaml, template.yaml]}
`, "saved.yaml", "\uFEFF"+strings.ReplaceAll(`#cloud-config
merge_how: list(replace)+dict(replace)
timezone: late
packages: &b [b]
runcmd: *b
bootcmd: null
ntp: {<<: {servers: *b}}
write_files: [{path: /etc/b, content: b}]
ssh_keys: {ed25519_private: theirs}
users: [{name: drover, shell: /bin/zsh, sudo: false, ssh_authorized_keys: [theirs]}, other]
plain: [yes, "yes", 0644, "0644", 12:30]
`, "\n", "\r\n"),
		"script.sh", script,
		"template.yaml", "## template: jinja\n#cloud-config\npackages: [{{ v1.local_hostname }}]\nwrite_files: [{path: /etc/c, content: c}]\n")
	all := rt.Machines(t, s)
	read := cloudInit[userData](t, "read", rt.Render(t, all[0])["user-data"], rt.Render(t, all[1])["user-data"])

	for i, got := range read {
		config, m := got.Config, all[i]
		check.Equal(t, "hostname", config.Hostname, m.Self.Hostname)
		check.Equal(t, "a later value", config.Timezone, "late")
		check.Equal(t, "a list in a map", config.NTP.Servers, []string{"a", "b"})
		check.Equal(t, "runcmd, after Drover's guard", config.Runcmd[1:], []string{"a", "b"})
		check.Equal(t, "YAML 1.1's reading of plain values", string(config.Plain), `[true, "yes", 420, "0644", 750]`)
		check.Equal(t, "the host key", config.Keys["ed25519_private"][:10], "-----BEGIN")
		files := rt.Contents(t, config.Files)
		check.Equal(t, "files", files["/etc/a"]+files["/etc/b"]+files["/etc/files"], "abfiles")
		rt.WantLines(t, files["/etc/drover/env"], "DROVER_HOSTNAME="+m.Self.Hostname)

		user := got.login(t)
		check.NoError(t, bcrypt.CompareHashAndPassword([]byte(user.Hash), []byte("correct-horse")))
		check.Equal(t, "Drover's user", user, cloudUser{"drover", "/bin/zsh", "ALL=(ALL) NOPASSWD:ALL", []string{m.LoginKey, "theirs"}, user.Hash, false})
		check.Equal(t, "other users", config.Users[1:], []json.RawMessage{[]byte(`"default"`), []byte(`"other"`)})
	}
	check.Equal(t, "packages", read[0].Config.Packages, []string{"a", "b"})
	check.Equal(t, "packages, with two templates", read[1].Config.Packages, []string{"a", "b", "rendered", "rendered"})
	check.Equal(t, "a template's file", rt.Contents(t, read[1].Config.Files)["/etc/c"], "c")
	check.Equal(t, "scripts", read[1].Scripts, map[string]string{"scripts/cloud-init-002": script})
}

func TestASecretInTheUsersOwnPartIsMasked(t *testing.T) {
	t.Parallel()
	m := masked(rt.First(t, rt.LoadBox(t, `password: correct-horse, cloud_init: [{write_files: [{path: /etc/a, content: correct-horse}]}]`)))
	if text := rt.Render(t, m)["user-data"]; strings.Contains(text, "correct-horse") || rt.Written(t, text)["/etc/a"] == "" {
		t.Error(text)
	}
}

func TestAKeysCommentMayBeInAnyEncoding(t *testing.T) {
	t.Parallel()
	s := rt.LoadBox(t, "")
	s.OwnKeys = []string{"ssh-ed25519 AAAA ren\xe9"}
	rt.WantLines(t, rt.Render(t, rt.First(t, s))["user-data"], "- \"ssh-ed25519 AAAA ren\uFFFD\"")
}

func TestAGuestOfNoneIsGivenNothing(t *testing.T) {
	t.Parallel()
	check.Equal(t, "files", rt.Render(t, rt.First(t, rt.LoadBox(t, "guest: "+string(stack.NoGuest)))), map[string]string{})
}
