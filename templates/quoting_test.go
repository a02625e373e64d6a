package templates_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

// These tests put text into stacks that are already loaded, so they do not depend on the loader's checks.

// withFiles gives the first machine a file for each text, in both its name and its content.
func withFiles(s *stack.Stack, texts []string) map[string]string {
	want := map[string]string{"/etc/binary": "\x00\xff", "/etc/empty": ""}
	for i, text := range texts {
		want[fmt.Sprint("/etc/", i, text)] = text
		want[fmt.Sprint("/etc/lines", i)] = "a\n" + text + "\n" + text
	}
	rt.Settings(s).Files = map[string]stack.File{}
	for path, content := range want {
		rt.Settings(s).Files[path] = stack.File{Content: stack.NewSecret(content), Mode: 0o644}
	}
	return want
}

func TestHostileTextStaysTextInYAML(t *testing.T) {
	t.Parallel()
	texts, s := rt.Hostile(200), rt.LoadBox(t, "addressing: static")
	want := withFiles(s, texts)
	m := rt.First(t, s)
	got := rt.Contents(t, cloudInit[userData](t, "read", rt.Render(t, m)["user-data"])[0].Config.Files)
	for path, content := range want {
		check.Equal(t, strconv.Quote(path), got[path], content)
	}

	m = rt.First(t, rt.LoadBox(t, "addressing: static"))
	var configs []string
	for _, text := range texts {
		m.Record.Networks[0].Domain = text
		configs = append(configs, rt.Render(t, m)["network-config"])
	}
	type network struct {
		Ethernets map[string]struct{ NameServers struct{ Search []string } }
	}
	for i, got := range cloudInit[network](t, "network", configs...) {
		check.Equal(t, "search domain", got.Ethernets["eth0"].NameServers.Search, texts[i:i+1])
	}
}

func TestHostileTextStaysTextInIgnition(t *testing.T) {
	t.Parallel()
	s := rt.LoadBox(t, "guest: ignition")
	want := withFiles(s, rt.Hostile(200))
	got := ignitionOf(t, rt.First(t, s)).files(t)
	for path, content := range want {
		check.Equal(t, strconv.Quote(path), got[path], content)
	}
}

func TestHostileTextStaysTextInScriptsAndVariables(t *testing.T) {
	t.Parallel()
	texts, s := rt.Hostile(60), rt.LoadBox(t, "roles: {suse: {}}")
	box := rt.Settings(s)
	box.Env, box.Files, box.Roles.SUSE.Repositories = map[string]stack.Secret{}, map[string]stack.File{}, map[string]stack.Repository{}
	var variables, packages, want []string
	for i, text := range texts {
		name := fmt.Sprintf("V%03d", i)
		box.Env[name], variables = stack.NewSecret(text), append(variables, `"$`+name+`"`)
		packages = append(packages, name+text+"z")
		box.Roles.SUSE.Repositories[name+text] = stack.Repository{URL: stack.NewSecret(text)}
		box.Files["/etc/"+name+text] = stack.File{Owner: text, Mode: 0o644}
		want = append(want, shell.Join("chown", "-h", "--", text, "/etc/"+name+text),
			"zypper --non-interactive --quiet addrepo --refresh --no-gpgcheck -- "+shell.Join(text, name+text))
	}
	box.Packages, box.Run = packages, []stack.Command{{Text: "mine " + strings.Join(variables, " ")}}
	want = append(want, "zypper --non-interactive refresh", rt.ZypperInstall+shell.Join(packages...), "mine "+shell.Join(texts...))

	g := rt.NewGuest(t, "zypper", "chown", "mine")
	console := g.Boot(rt.First(t, s))
	check.Equal(t, "the outcome of\n"+console, g.Outcome(), "done")
	check.Equal(t, "commands", slices.Sorted(slices.Values(g.Calls())), slices.Sorted(slices.Values(want)))
}

func TestHostileTextStaysTextInUnits(t *testing.T) {
	t.Parallel()
	texts, dir := rt.Hostile(20), t.TempDir()
	var units strings.Builder
	for _, text := range texts {
		s := rt.LoadBox(t, "guest: ignition, roles: {dnsmasq: {}}")
		rt.Settings(s).Roles.Dnsmasq.Image = text
		unit := ignitionOf(t, rt.First(t, s)).files(t)["/etc/systemd/system/dnsmasq.service"]
		units.WriteString(strings.NewReplacer("/usr/bin/podman", "/bin/true", "Type=notify", "Type=oneshot", "Restart=always", "").Replace(unit))
	}
	cmd := exec.Command("systemd-analyze", "verify", "--man=no", rt.Write(t, filepath.Join(dir, "all.service"), units.String()))
	cmd.Env = append(os.Environ(), "SYSTEMD_LOG_LEVEL=debug") // It then prints each command as it was parsed.
	out, err := cmd.Output()
	check.NoError(t, err)
	// The output has C's escapes and a few more. A doubled $ becomes one only when the command runs.
	unescape := strings.NewReplacer(`\\`, `\\`, `\$\$`, "$", "\\`", "`", `\'`, "'")
	var got []string
	for _, match := range regexp.MustCompile(`--entrypoint dnsmasq -- (.*) --keep-in-foreground`).FindAllStringSubmatch(string(out), -1) {
		word := match[1]
		if strings.HasPrefix(word, `"`) {
			word, err = strconv.Unquote(unescape.Replace(word))
			check.NoError(t, err)
		}
		got = append(got, word)
	}
	check.Equal(t, "images", got, texts)
}

// Where a format has no quoting, a name is refused unless it can only be read as a name.
func TestHostileNamesAreRefusedWhereNothingCanQuoteThem(t *testing.T) {
	t.Parallel()
	const roles = "addressing: static, roles: {dnsmasq: {}, haproxy: {stats: {}}, chrony: {servers: [a]}}"
	harmless := regexp.MustCompile(`^[\w:.-]+$`)
	for place, put := range map[string]func(*stack.Stack, string){
		"user":           func(s *stack.Stack, name string) { rt.Settings(s).User = name },
		"variable":       func(s *stack.Stack, name string) { rt.Settings(s).Env = map[string]stack.Secret{name: {}} },
		"restart":        func(s *stack.Stack, name string) { rt.Settings(s).Roles.HAProxy.Restart = name },
		"time server":    func(s *stack.Stack, name string) { rt.Settings(s).Roles.Chrony.Servers[0].Host = name },
		"dnsmasq's host": func(s *stack.Stack, name string) { s.Groups[0].Machines[0].Hostname = name },
		"dnsmasq's zone": func(s *stack.Stack, name string) { s.Network.Domain = name },
		"record": func(s *stack.Stack, name string) {
			rt.Settings(s).Roles.Dnsmasq.Records = map[string]string{name: "box"}
		},
		"wildcard record": func(s *stack.Stack, name string) {
			rt.Settings(s).Roles.Dnsmasq.Records = map[string]string{"*." + name: "box"}
		},
		"listener": func(s *stack.Stack, name string) {
			rt.Settings(s).Roles.HAProxy.Listeners = map[string]stack.Listener{name: {Port: 80, Balance: "source"}}
		},
		"Ignition's search domain": func(s *stack.Stack, name string) {
			s.Network.Domain, rt.Settings(s).Guest, rt.Settings(s).Roles = name, stack.Ignition, stack.Roles{}
		},
	} {
		s := rt.LoadBox(t, roles)
		put(s, "fine")
		check.NoError(t, rt.RenderError(rt.First(t, s)))
		for _, text := range rt.Hostile(20) {
			name := "a" + text + "z"
			if put(s, name); !harmless.MatchString(name) && !fault.IsPermanent(rt.RenderError(rt.First(t, s))) {
				t.Errorf("%s: %q is not refused", place, name)
			}
		}
	}
}
